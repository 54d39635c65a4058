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

/// Fits a plan and saves it. Returns the summary that `--json` prints.
Json tune(const TuneOptions& options, const Reporter& reporter);

}  // namespace ddim
