#include "ddim/base/error.h"
#include "sampling/hops.h"

namespace ddim {
namespace {

// How much of x0's change over the hop before, and over this one, goes into this hop's x0.
struct Slopes {
  double before = 0;
  double own = 0;
};

bool is_second_order(const std::vector<Hop>& hops, size_t i) {
  return i > 0 && i + 1 < hops.size() && hops[i].is_ordinary() && hops[i - 1].is_ordinary();
}

Slopes predictor(const std::vector<Hop>& hops, size_t i) {
  return {.before = is_second_order(hops, i) ? hops[i].rise() / (2 * hops[i - 1].rise()) : 0};
}

Slopes corrector(const std::vector<Hop>& hops, size_t i) {
  if (!is_second_order(hops, i)) return {.own = 0.5};
  const double h = hops[i].rise();
  const double ratio = hops[i - 1].rise() / h;
  const double b = std::expm1(-h);
  const double phi = -b / h - 1;
  const double first = phi / b;
  const double second = (-2 * phi / h - 1) / b;
  const double earlier = (first - second) / (1 + ratio);
  return {.before = earlier / ratio, .own = first - earlier};
}

}  // namespace

// The corrector and the predictor start from the same state, so correcting x only adds changes of x0 to it.
Plan unipc_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options) {
  if (options.eta != 0) throw UsageError("unipc adds no noise; drop `eta` or use `method` dpm++");
  const Term::Of x0 = estimate_for(options);
  const std::vector<Hop> hops = hops_of(schedule, timesteps, options);
  const auto gained = [&](size_t i) { return std::sqrt(hops[i].p) * (1 - hops[i].decay()); };
  Plan plan;
  for (size_t i = 0; i < hops.size(); ++i) {
    Step& step = plan.emplace_back(Step{.timestep = hops[i].timestep, .alpha_bar = hops[i].a});
    const auto add_change = [&](size_t to, double weight) {
      if (weight == 0) return;
      step.add(x0, to, weight);
      step.add(x0, to - 1, -weight);
    };
    const double kept = std::sqrt((1 - hops[i].p) / (1 - hops[i].a));
    step.add(Term::Of::kState, i, kept);
    step.add(x0, i, gained(i));
    add_change(i, gained(i) * predictor(hops, i).before);
    if (i == 0) continue;
    const Slopes corrected = corrector(hops, i - 1);
    add_change(i, kept * gained(i - 1) * corrected.own);
    add_change(i - 1, kept * gained(i - 1) * (corrected.before - predictor(hops, i - 1).before));
  }
  return plan;
}

}  // namespace ddim
