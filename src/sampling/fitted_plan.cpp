#include "ddim/base/error.h"
#include "sampling/hops.h"

namespace ddim {

Plan fitted_plan(const NoiseSchedule& schedule, std::span<const int> timesteps,
                 std::span<const std::vector<double>> weights, Clip clip) {
  const Term::Of x0 = estimate_for({.clip = clip});
  if (weights.size() != timesteps.size())
    throw Error("there are {} rows of weights for {} timesteps", weights.size(), timesteps.size());
  Plan plan;
  for (size_t i = 0; i < timesteps.size(); ++i) {
    if (weights[i].size() != i + 2) throw Error("step {} has {} weights, not {}", i + 1, weights[i].size(), i + 2);
    Step& step = plan.emplace_back(Step{.timestep = timesteps[i],
                                        .alpha_bar = schedule.alpha_bar(timesteps[i]),
                                        .clamps = clip != Clip::kNone && i + 1 == timesteps.size()});
    step.add(Term::Of::kState, 0, weights[i][0]);
    for (size_t earlier = 0; earlier <= i; ++earlier) step.add(x0, earlier, weights[i][earlier + 1]);
  }
  return plan;
}

}  // namespace ddim
