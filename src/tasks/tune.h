#pragma once

#include "io/json.h"
#include "tasks/job.h"

namespace ddim {

constexpr int kMaxFittedSteps = 32;

struct TuneOptions {
  /// Its images are the noises: the first two thirds are fitted, and the rest judge the fit.
  JobOptions job{.images = {.seed = 1U << 31U}};
  int steps = 6;
  std::optional<Clip> clip{};
  std::filesystem::path path = "outputs/plan.json";
  bool overwrite = false;
};

/// Fits a plan and saves it. Returns the summary that `--json` prints.
Json tune(const TuneOptions& options, const Reporter& reporter);

}  // namespace ddim
