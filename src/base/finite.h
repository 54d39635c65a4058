#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cmath>

#include "base/few_floats.h"
#include "ddim/base/error.h"

namespace ddim {

/// An engine with a wider range of numbers may still succeed.
class NotFinite : public Error {
 public:
  using Error::Error;
};

/// It is finite if they all are: a double cannot overflow on a sum of floats. One pass is much quicker than
/// `isfinite().all()`.
inline at::Tensor finiteness_of(const at::Tensor& values) { return values.sum(at::kDouble); }

inline bool all_finite(const at::Tensor& values) {
  const std::span<const float> few = few_floats(values);
  if (few.empty()) return std::isfinite(finiteness_of(values).item<double>());
  return std::ranges::all_of(few, [](float value) { return std::isfinite(value); });
}

}  // namespace ddim
