#pragma once

#include <ATen/core/Tensor.h>

namespace ddim {

/// A weighted sum of tensors. Each product is rounded before it is added: ATen's fused form rounds a tensor's last
/// few values differently, which would make an image depend on its place in the batch.
class Blend {
 public:
  Blend& add(double weight, const at::Tensor& term);
  at::Tensor sum() const { return sum_; }

 private:
  at::Tensor sum_;
};

}  // namespace ddim
