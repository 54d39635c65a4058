#include "sampling/blend.h"

#include <ATen/EmptyTensor.h>

#include "base/few_floats.h"

namespace ddim {

Blend& Blend::add(double weight, const at::Tensor& term) {
  const bool is_first = !sum_.defined();
  if (!is_first && weight == 0) return *this;
  const std::span<const float> terms = few_floats(term);
  if (terms.empty() || !(is_first || (sum_.sizes() == term.sizes() && !few_floats(sum_).empty()))) {
    sum_ = is_first ? term.mul(weight) : sum_.add_(weight == 1 ? term : term.mul(weight));
    return *this;
  }
  if (is_first) sum_ = at::detail::empty_cpu(term.sizes(), at::kFloat);
  float* const sums = sum_.data_ptr<float>();
  const auto factor = static_cast<float>(weight);
  for (size_t i = 0; i < terms.size(); ++i) sums[i] = is_first ? factor * terms[i] : sums[i] + factor * terms[i];
  return *this;
}

}  // namespace ddim
