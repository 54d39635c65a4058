#include <algorithm>

#include "sampling/hops.h"

namespace ddim {
namespace {

using enum Term::Of;

// Eq. 12 and 16 of Song et al. 2021.
Step ddim_step(size_t index, const Hop& hop, const PlanOptions& options) {
  const auto [timestep, a, p] = hop;
  const double beta = p > 0 ? 1 - a / p : 1;
  const double posterior = beta * (1 - p) / (1 - a);
  const double sigma = options.eta * std::sqrt(options.variance == Variance::kFull ? 1 - p : posterior);
  // The direction's eps is (x - sqrt(a) * x0) / sqrt(1 - a), so its weight is shared out between x and x0.
  const double kept = std::sqrt(std::max(1 - p - sigma * sigma, 0.0) / (1 - a));
  Step step{.timestep = timestep, .alpha_bar = a};
  step.add(kState, index, kept);
  step.add(options.clip == Clip::kNone ? kRawX0 : kClampedX0, index, std::sqrt(p));
  step.add(options.clip == Clip::kRederive ? kClampedX0 : kRawX0, index, -kept * std::sqrt(a));

  if (sigma == 0) return step;
  if (options.variance == Variance::kLearned) {
    step.noise = options.eta;
    step.learned = {.posterior = posterior, .beta = beta};
  } else {
    step.noise = options.variance == Variance::kBeta ? options.eta * std::sqrt(beta) : sigma;
  }
  return step;
}

}  // namespace

Plan ddim_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options) {
  Plan plan;
  for (const Hop& hop : hops_of(schedule, timesteps, options)) plan.push_back(ddim_step(plan.size(), hop, options));
  return plan;
}

}  // namespace ddim
