#pragma once

#include "commands/job.h"
#include "commands/teaching/scalar_example.h"
#include "outputs/output.h"

namespace ddim {

struct ExplainOptions {
  ScalarExample example{};
  SolverOptions solver{};
  /// Without a model's name, only its training flags count.
  JobOptions job{.model = ""};
  /// Of the page. The scalar example needs none.
  OutputOptions output{.path = {}};
};

/// Runs the example and writes any page. Returns the summary that `--json` prints.
Json explain(const ExplainOptions& options, const Reporter& reporter);

}  // namespace ddim
