#pragma once

#include "commands/quality/judge.h"
#include "outputs/output.h"

namespace ddim {

struct EvalOptions {
  std::filesystem::path samples{};
  QualityOptions quality{};
  /// Where to save the samples' statistics.
  OutputOptions statistics{.path = {}};
  EngineOptions engine{};
};

struct Evaluation {
  std::string features;
  int64_t dimensions;
  int64_t count;
  std::vector<std::filesystem::path> files{};
  /// Unset if statistics are only saved.
  std::optional<double> frechet_distance{};
  int64_t reference_count = 0;
};

/// Measures the samples against the reference.
Evaluation eval(const EvalOptions& options, const Reporter& reporter);

}  // namespace ddim
