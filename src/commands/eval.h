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

/// The Frechet distance between the samples and the reference, in the summary that `--json` prints.
Json eval(const EvalOptions& options, const Reporter& reporter);

}  // namespace ddim
