#pragma once

#include "tasks/quality/judge.h"

namespace ddim {

struct EvalOptions {
  std::filesystem::path samples{};
  QualityOptions quality{};
  /// Where to save the samples' statistics.
  std::filesystem::path statistics{};
  bool overwrite = false;
  EngineOptions engine{};
};

/// The Frechet distance between the samples and the reference, in the summary that `--json` prints.
Json eval(const EvalOptions& options, const Reporter& reporter);

}  // namespace ddim
