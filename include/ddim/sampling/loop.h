#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "ddim/sampling/plan.h"

namespace ddim {

struct Estimate {
  at::Tensor x0;
  /// The standard deviation of the step's noise. Needed only for a step with `learned` set.
  at::Tensor deviation{};
};

using Denoiser = std::function<Estimate(const at::Tensor& x, const Step& step)>;

struct StepReport {
  size_t index;
  at::Tensor before;
  /// Clamped, if the plan clamps it.
  at::Tensor x0;
  at::Tensor after;
};

/// How a run of steps with a tolerance ended for one image.
struct RefinementReport {
  int64_t calls;
  /// What the best guess missed by, in tolerances. It converged if that is 1 or less.
  double miss;
};

struct LoopHooks {
  Denoiser denoise;
  /// Brings x0 into the data's range. Empty leaves it as it is.
  std::function<at::Tensor(const at::Tensor& x0)> clamp{};
  /// Standard normal noise in the shape of x. Needed only for a plan that adds noise.
  std::function<at::Tensor()> draw_noise{};
  /// Called after each step that is not skipped. It may throw to cancel.
  std::function<void(const StepReport&)> observe{};
  std::function<void(int64_t row, RefinementReport)> observe_refinement{};
};

/// Takes x through the plan. A value that stops being finite is an error that names the step.
at::Tensor run_plan(const Plan& plan, at::Tensor x, const LoopHooks& hooks);

}  // namespace ddim
