#include "sampling/noise.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

#include "base/shapes.h"

namespace ddim {

ImageNoise::ImageNoise(uint32_t seed, std::span<const int64_t> indices, const Shape& sample_shape)
    : batch_shape_(with_front(std::ssize(indices), sample_shape)) {
  for (const int64_t index : indices) generators_.push_back(at::detail::createCPUGenerator(image_seed(seed, index)));
}

at::Tensor ImageNoise::draw() {
  at::Tensor noise = at::empty(batch_shape_, at::kFloat);
  for (int64_t i = 0; i < std::ssize(generators_); ++i) noise.narrow(0, i, 1).normal_(0, 1, generators_[i]);
  return noise;
}

}  // namespace ddim
