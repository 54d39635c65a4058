#include "sampling/hops.h"

namespace ddim {

Plan dpm_solver_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options) {
  const Term::Of x0 = estimate_for(options);
  const std::vector<Hop> hops = hops_of(schedule, timesteps, options);
  Plan plan;
  for (size_t i = 0; i < hops.size(); ++i) {
    const Hop& hop = hops[i];
    const double kept = std::pow(hop.decay(), options.eta);
    const double gained = std::sqrt(hop.p) * (1 - kept * hop.decay());
    Step& step = plan.emplace_back(
        Step{.timestep = hop.timestep, .alpha_bar = hop.a, .noise = std::sqrt((1 - hop.p) * (1 - kept * kept))});
    step.add(Term::Of::kState, i, std::sqrt((1 - hop.p) / (1 - hop.a)) * kept);
    step.add(x0, i, gained);
    if (i == 0 || !hop.is_ordinary() || !hops[i - 1].is_ordinary()) continue;
    // x0 is carried on to the middle of the step.
    const double ahead = gained * hop.rise() / (2 * hops[i - 1].rise());
    step.add(x0, i, ahead);
    step.add(x0, i - 1, -ahead);
  }
  return plan;
}

}  // namespace ddim
