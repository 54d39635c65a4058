#pragma once

#include <ATen/core/Generator.h>

#include <span>

#include "ddim/base/network.h"

namespace ddim {

/// The stride keeps the images of nearby seeds apart, where seed + index would repeat them.
constexpr uint32_t image_seed(uint32_t seed, int64_t index) {
  return seed + static_cast<uint32_t>(index) * 2654435761U;
}

/// A generator per image, so that an image's noise does not depend on its batch.
class ImageNoise {
 public:
  ImageNoise(uint32_t seed, std::span<const int64_t> indices, const Shape& sample_shape);

  /// The next standard normal sample of every image.
  at::Tensor draw();

 private:
  Shape batch_shape_;
  std::vector<at::Generator> generators_;
};

}  // namespace ddim
