#pragma once

#include "tasks/job.h"
#include "tasks/sinks/sink.h"

namespace ddim {

struct SampleOptions {
  JobOptions job{};
  SolverOptions solver{};
  OutputOptions output{};
};

/// Makes the images that the output lacks, and returns the summary that `--json` prints.
Json sample(const SampleOptions& options, const Reporter& reporter);

}  // namespace ddim
