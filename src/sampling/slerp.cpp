#include "sampling/slerp.h"

#include <ATen/ops/stack.h>

#include <cmath>

#include "sampling/blend.h"

namespace ddim {

at::Tensor slerp(const at::Tensor& from, const at::Tensor& to, const std::vector<double>& shares) {
  const auto dot = [](const at::Tensor& a, const at::Tensor& b) { return a.mul(b).sum(at::kDouble).item<double>(); };
  const double cosine = dot(from, to) / std::sqrt(dot(from, from) * dot(to, to));
  // Latents on one line through the origin span no arc.
  const bool curved = std::abs(cosine) < 1 - 1e-6;
  const auto weight = [&](double share) {
    return curved ? std::sin(share * std::acos(cosine)) / std::sin(std::acos(cosine)) : share;
  };
  std::vector<at::Tensor> rows;
  rows.reserve(shares.size());
  for (const double share : shares) rows.push_back(Blend().add(weight(1 - share), from).add(weight(share), to).sum());
  return at::stack(rows);
}

}  // namespace ddim
