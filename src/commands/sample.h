#pragma once

#include "commands/layer_table.h"
#include "commands/production.h"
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

struct SampleResult {
  Production production;
  double load_seconds;
  /// If the engine's options ask for it.
  std::optional<std::vector<LayerKind>> profile{};
};

/// Makes the images that the output lacks.
SampleResult sample(const SampleOptions& options, const Reporter& reporter, JobCache& cache);

}  // namespace ddim
