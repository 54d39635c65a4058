#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>

namespace ddim {

/// A double cannot overflow on a sum of floats, and one pass is much quicker than `isfinite().all()`.
inline bool all_finite(const at::Tensor& values) { return std::isfinite(values.sum(at::kDouble).item<double>()); }

}  // namespace ddim
