#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <optional>
#include <string>

namespace ddim {

/// Encodes uint8 frames, N x H x W x C, as a loop that rests at both ends, with `record` in a comment. Grey frames are
/// exact, and colour ones get 256 colours each.
std::string encode_gif(const at::Tensor& frames, std::string_view record);

/// The text of that comment, or nothing for a file that `encode_gif` did not make.
std::optional<std::string> read_gif_record(const std::filesystem::path& path);

}  // namespace ddim
