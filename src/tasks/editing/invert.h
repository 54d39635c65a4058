#pragma once

#include "io/json.h"
#include "tasks/job.h"
#include "tasks/output.h"

namespace ddim {

constexpr int kDefaultRefinements = 3;
constexpr int kMaxRefinements = 100;

/// What every command that starts from a user's pictures is told.
struct InvertOptions {
  std::vector<std::filesystem::path> inputs{};
  JobOptions job{};
  SolverOptions solver{};
  /// Further calls at each step.
  std::optional<int> refinements{};
  OutputOptions output{};
};

/// Finds the noise from which each picture comes. Returns the summary that `--json` prints, as do the others here.
Json invert(const InvertOptions& options, const Reporter& reporter);

/// Samples back from that noise, and measures how far the result is from each picture.
Json reconstruct(const InvertOptions& options, const Reporter& reporter);

/// Checks the output and loads the model. The job's images are left for the caller to choose.
std::pair<Job, Solver> prepare_inversion(const InvertOptions& options, const Reporter& reporter);

/// Refuses a solver that cannot be run backwards.
Plan inversion_of(const Solver& solver, const Training& training, std::optional<int> refinements);

/// Says so if the noise comes from `invert`, and the record's settings will not give its pictures back.
void report_unlike_inversion(const std::filesystem::path& noise, const Json& record, const Notify& notify);

}  // namespace ddim
