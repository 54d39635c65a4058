#pragma once

#include "io/json.h"
#include "tasks/job.h"

namespace ddim {

/// What `fitted_plan` takes.
struct FittedPlan {
  std::vector<int> timesteps;
  std::vector<std::vector<double>> weights;
  Clip clip;
};

Json plan_to_json(const FittedPlan& plan, const Job& job);

/// Reads a file or a bundled plan's name. A plan that was fitted to another model is refused.
Solver read_plan(const std::string& source, const Job& job, const Notify& notify);

}  // namespace ddim
