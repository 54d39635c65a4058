#pragma once

#include <ATen/core/Tensor.h>

#include <span>

namespace ddim {

/// The values of a small contiguous float tensor on the host, and otherwise nothing. For so few, as a robot's actions
/// are, a plain loop is done before an ATen operator has started.
inline std::span<const float> few_floats(const at::Tensor& tensor) {
  constexpr int64_t kMost = 4096;
  if (!tensor.is_cpu() || tensor.scalar_type() != at::kFloat || tensor.numel() > kMost || !tensor.is_contiguous() ||
      tensor.requires_grad())
    return {};
  return {tensor.const_data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

}  // namespace ddim
