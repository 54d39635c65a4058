#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <string_view>

// Each gives the pixels that Pillow does: as they are stored, with no gamma or colour profile applied.
namespace ddim {

struct Decoded {
  /// uint8 H x W x C: grey or RGB, with or without alpha.
  at::Tensor pixels;
  /// Empty if there is none.
  std::string exif{};
};

Decoded decode_png(std::string_view bytes);
Decoded decode_jpeg(std::string_view bytes);
/// Of an animation, the first frame.
Decoded decode_webp(std::string_view bytes);
Decoded decode_bmp(std::string_view bytes);

/// Room for a picture's pixels, unless they are over the limit.
at::Tensor canvas(int64_t height, int64_t width, int64_t channels);

}  // namespace ddim
