#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

namespace ddim {

constexpr std::string_view kPictureFormats = "PNG, JPEG, WebP or BMP";

bool has_picture_extension(const std::filesystem::path& path);

/// A picture as uint8 H x W x C, grey or RGB with or without alpha, and upright as its EXIF data says.
at::Tensor decode_picture(const std::filesystem::path& path);

}  // namespace ddim
