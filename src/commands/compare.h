#pragma once

#include "commands/job.h"
#include "commands/quality/judge.h"
#include "outputs/comparison.h"
#include "outputs/output.h"

namespace ddim {

struct CompareOptions {
  JobOptions job{};
  /// The rows of samplers.png, under the full DDPM: each method, with its eta, at each step count; then the plans.
  std::vector<std::pair<Method, std::optional<double>>> methods{{Method::kDdim, {}}};
  /// By default those of 100, 50, 20 and 10 that the model allows.
  std::vector<int> steps{};
  std::vector<std::string> plans{};
  bool full_ddpm = true;
  /// The rows of eta.png.
  std::vector<double> etas{0, 0.5, 1};
  std::optional<int> eta_steps{};
  /// Its spacing, clip and variance hold for every row but the plans.
  SolverOptions shared{};
  /// If not zero, each row makes this many samples more, for their Frechet distance.
  int64_t quality_count = 0;
  QualityOptions quality{};
  /// A folder.
  OutputOptions output{"outputs/"};
};

struct CompareResult {
  Comparison comparison;
  std::vector<std::filesystem::path> files;
};

/// Samples every row from the same noise and writes the grids, the table and the report.
CompareResult compare(const CompareOptions& options, const Reporter& reporter);

}  // namespace ddim
