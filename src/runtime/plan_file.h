#pragma once

#include "ddim/runtime/sampler.h"
#include "io/json.h"

namespace ddim {

constexpr int kMaxFittedSteps = 32;

/// What `fitted_plan` takes.
struct FittedPlan {
  std::vector<int> timesteps;
  std::vector<std::vector<double>> weights;
  Clip clip;
};

Json plan_to_json(const FittedPlan& plan, const Sampler& sampler, double guidance);

}  // namespace ddim
