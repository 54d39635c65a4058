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

struct Explanation {
  std::vector<std::filesystem::path> files{};
  /// Without a model.
  std::optional<ScalarRun> scalar{};
  /// With one: its images, the calls for each of them, and the time.
  int64_t count = 0;
  size_t calls = 0;
  double seconds = 0;
};

/// Runs the example and writes any page.
Explanation explain(const ExplainOptions& options, const Reporter& reporter);

}  // namespace ddim
