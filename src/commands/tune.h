#pragma once

#include "commands/job.h"
#include "outputs/output.h"
#include "runtime/plan_file.h"

namespace ddim {

struct TuneOptions {
  /// Its images are the noises: the first two thirds are fitted, and the rest judge the fit.
  JobOptions job{.images = {.seed = 1U << 31U}};
  int steps = 6;
  std::optional<Clip> clip{};
  OutputOptions output{"outputs/plan.json"};
};

struct TuneResult {
  std::vector<int> timesteps;
  /// The RMSE from the converged image at as many calls: of the plan, and then of the solvers that it competes with.
  std::vector<std::pair<std::string, double>> errors;
  int64_t fitted_on;
  int64_t checked_on;
  double seconds;
};

/// Fits a plan and saves it.
TuneResult tune(const TuneOptions& options, const Reporter& reporter);

}  // namespace ddim
