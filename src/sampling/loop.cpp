#include "ddim/loop.h"

#include "ddim/error.h"
#include "sampling/blend.h"
#include "sampling/finite.h"

namespace ddim {

at::Tensor run_plan(const Plan& plan, at::Tensor x, const LoopHooks& hooks) {
  for (size_t i = 0; i < plan.size(); ++i) {
    const Step& step = plan[i];
    const auto require_finite = [&](const at::Tensor& values) {
      if (all_finite(values)) return;
      throw Error("values stopped being finite at step {} of {} (timestep {}); check the model's weights and schedule",
                  i + 1, plan.size(), step.timestep);
    };
    const Estimate estimate = hooks.denoise(x, step);
    require_finite(estimate.x0);  // Before the clamp, which would hide an infinity.

    Blend next;
    next.add(step.state, x).add(step.raw, estimate.x0);
    if (step.clamped != 0) next.add(step.clamped, hooks.clamp ? hooks.clamp(estimate.x0) : estimate.x0);
    if (step.noise != 0)
      next.add(step.noise, step.learned ? hooks.draw_noise().mul(estimate.deviation) : hooks.draw_noise());
    x = next.sum();

    if (step.learned || i + 1 == plan.size()) require_finite(x);
    if (hooks.observe) hooks.observe(i, x);
  }
  return x;
}

}  // namespace ddim
