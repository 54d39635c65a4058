#include <algorithm>
#include <cmath>

#include "ddim/error.h"
#include "ddim/plan.h"

namespace ddim {
namespace {

// From alpha-bar a to the less noisy p: eq. 12 and 16 of Song et al. 2021.
Step ddim_step(int timestep, double a, double p, const DdimOptions& options) {
  const double beta = p > 0 ? 1 - a / p : 1;
  const double posterior = beta * (1 - p) / (1 - a);
  const double sigma = options.eta * std::sqrt(options.variance == Variance::kFull ? 1 - p : posterior);
  // The direction's eps is (x - sqrt(a) * x0) / sqrt(1 - a), so its weight is shared out between x and x0.
  Step step{.timestep = timestep, .alpha_bar = a, .state = std::sqrt(std::max(1 - p - sigma * sigma, 0.0) / (1 - a))};
  (options.clip == Clip::kNone ? step.raw : step.clamped) += std::sqrt(p);
  (options.clip == Clip::kRederive ? step.clamped : step.raw) -= step.state * std::sqrt(a);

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

Plan ddim_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const DdimOptions& options) {
  if (!(options.eta >= 0 && options.eta <= 1)) throw UsageError("--eta {} is out of range; use 0 to 1", options.eta);
  Plan plan;
  for (size_t i = 0; i < timesteps.size(); ++i) {
    const double a = schedule.alpha_bar(timesteps[i]);
    if (a == 1) break;  // Already clean.
    const double p = i + 1 < timesteps.size() ? schedule.alpha_bar(timesteps[i + 1]) : options.final_alpha_bar;
    if (!(p >= a && p <= 1))
      throw UsageError("--final-alpha-bar {} must lie between the last timestep's {} and 1", p, a);
    plan.push_back(ddim_step(timesteps[i], a, p, options));
  }
  return plan;
}

}  // namespace ddim
