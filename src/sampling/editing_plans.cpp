#include "ddim/base/error.h"
#include "sampling/hops.h"

namespace ddim {

// Each call takes the forward step from the guess, and moves the guess by what that misses of the state in hand.
Plan inversion_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, int refinements,
                    const PlanOptions& options, double tolerance) {
  if (options.eta != 0) throw UsageError("only eta 0 can be run backwards; drop `eta`");
  const std::vector<Hop> hops = hops_of(schedule, timesteps, options);
  const Plan forward = ddim_plan(schedule, timesteps, options);
  Plan plan;
  for (size_t i = hops.size(); i-- > 0;) {
    const size_t in_hand = plan.size();
    for (int round = 0; round <= refinements; ++round) {
      // The first is the usual step backwards. At its share, refinements would stall where little signal is left.
      const double share = round == 0 && hops[i].p > 0 ? std::sqrt(hops[i].a / hops[i].p) : 1;
      const size_t guess = plan.size();
      Step& step = plan.emplace_back(Step{.timestep = hops[i].timestep, .alpha_bar = hops[i].a});
      // The state holds only this share of the sample.
      if (round > 0) step.tolerance = tolerance * std::sqrt(hops[i].p);
      step.add(Term::Of::kState, guess, 1);
      step.add(Term::Of::kState, in_hand, share);
      for (const Term& term : forward[i].terms) step.add(term.of, guess, -share * term.weight);
    }
  }
  return plan;
}

Plan resampling_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, int repeats,
                     const PlanOptions& options) {
  const std::vector<Hop> hops = hops_of(schedule, timesteps, options);
  const Plan forward = ddim_plan(schedule, timesteps, options);
  Plan plan;
  for (size_t i = 0; i < hops.size(); ++i) {
    for (int round = 0; round <= repeats; ++round) {
      Step step = forward[i];
      // All but the last round diffuse back to where they began. Two independent noises add up to one.
      const double kept = round < repeats && hops[i].p > 0 ? hops[i].a / hops[i].p : 1;
      if (kept < 1) {
        const double variance = step.noise * step.noise * (step.learned ? step.learned->posterior : 1);
        step.noise = std::sqrt(kept * variance + 1 - kept);
        step.learned.reset();
      }
      for (Term& term : step.terms) term = {term.of, plan.size(), term.weight * std::sqrt(kept)};
      plan.push_back(step);
    }
  }
  return plan;
}

}  // namespace ddim
