#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ddim {

/// Encodes uint8 pixels, H x W x C, with any `record` in a text chunk named "ddim".
std::string encode_png(const at::Tensor& pixels, std::string_view record = "");

/// The text of that chunk, or nothing for a file that `encode_png` did not make.
std::optional<std::string> read_png_record(const std::filesystem::path& path);

/// Whether the file ends as a PNG does.
bool is_whole_png(const std::filesystem::path& path);

}  // namespace ddim
