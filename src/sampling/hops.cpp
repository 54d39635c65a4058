#include "sampling/hops.h"

#include <algorithm>

#include "ddim/base/error.h"

namespace ddim {

void Step::add(Term::Of of, size_t step, double weight) {
  const auto same = std::ranges::find_if(terms, [&](const Term& term) { return term.of == of && term.step == step; });
  if (same == terms.end()) {
    terms.push_back({of, step, weight});
  } else {
    same->weight += weight;
  }
}

std::vector<Hop> hops_of(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options) {
  if (!(options.eta >= 0 && options.eta <= 1)) throw UsageError("`eta` {} is out of range; use 0 to 1", options.eta);
  std::vector<Hop> hops;
  for (size_t i = 0; i < timesteps.size(); ++i) {
    const double a = schedule.alpha_bar(timesteps[i]);
    if (a == 1) break;
    const double p = i + 1 < timesteps.size() ? schedule.alpha_bar(timesteps[i + 1]) : options.final_alpha_bar;
    if (!(p >= a && p <= 1))
      throw UsageError("`final_alpha_bar` {} must lie between the last timestep's {} and 1", p, a);
    hops.push_back({timesteps[i], a, p});
  }
  return hops;
}

Term::Of estimate_for(const PlanOptions& options) {
  if (options.clip == Clip::kKeep || options.variance != Variance::kPosterior) {
    throw UsageError("`clip` keep and `variance` belong to ddim and ddpm; drop them");
  }
  return options.clip == Clip::kNone ? Term::Of::kRawX0 : Term::Of::kClampedX0;
}

}  // namespace ddim
