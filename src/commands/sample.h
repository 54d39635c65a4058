#pragma once

#include "commands/job.h"
#include "commands/shard.h"
#include "io/json.h"
#include "outputs/output.h"

namespace ddim {

struct SampleOptions {
  JobOptions job{};
  SolverOptions solver{};
  /// A fitted plan, in place of the solver.
  std::optional<std::string> plan{};
  std::optional<Shard> shard{};
  OutputOptions output{};
  /// The record of the inversion that made the noise, if one did.
  std::optional<Json> inversion{};
  /// Where to show the path, if anywhere.
  std::filesystem::path path_picture{};
  /// Each sees the output's path and record before anything is written, and may refuse them.
  std::vector<std::function<void(const std::filesystem::path&, const Json& record)>> checks{};
};

/// Makes the images that the output lacks, and returns the summary that `--json` prints.
Json sample(const SampleOptions& options, const Reporter& reporter, JobCache& cache);

}  // namespace ddim
