#pragma once

#include "io/json.h"
#include "tasks/job.h"

namespace ddim {

struct CompareOptions {
  JobOptions job{};
  /// The rows of samplers.png, under the full DDPM: each method at each step count.
  std::vector<Method> methods{Method::kDdim};
  /// By default those of 100, 50, 20 and 10 that the model allows.
  std::vector<int> steps{};
  bool reference = true;
  /// The rows of eta.png.
  std::vector<double> etas{0, 0.5, 1};
  std::optional<int> eta_steps{};
  /// Its spacing, clip and variance hold for every row.
  SolverOptions shared{};
  std::filesystem::path folder = "outputs/";
  bool overwrite = false;
};

/// Samples every row from the same noise and writes the grids and the table. Returns the summary that `--json` prints.
Json compare(const CompareOptions& options, const Reporter& reporter);

}  // namespace ddim
