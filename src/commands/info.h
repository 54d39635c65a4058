#pragma once

#include "commands/job.h"
#include "commands/layer_table.h"
#include "io/json.h"

namespace ddim {

struct ModelInfo {
  Identity identity;
  /// With `clip` settled.
  Training training;
  bool learns_variance;
  std::vector<SolverOptions> like_diffusers;
  double load_seconds;
  EngineKind engine;
  Hardware hardware;
  std::vector<LayerKind> layers;
};

/// What a model is, how it was trained and how it runs.
ModelInfo describe_model(const JobOptions& options, const Reporter& reporter);

/// The record of a picture or an array. It says so if the array has changed since.
Json describe_output(const std::filesystem::path& path, const Notify& notify);

}  // namespace ddim
