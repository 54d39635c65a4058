#pragma once

#include "tasks/job.h"
#include "tasks/sinks/sink.h"

namespace ddim {

/// Images to make, and where they go.
struct Order {
  Job job;
  Solver solver;
  Json record;
  OutputOptions output;
  /// Whether a grid should be one row.
  bool strip = false;
  /// Rising indices of images that are made even if the output has them.
  std::vector<int64_t> required{};
  Receiver inspect{};
  Watcher watch{};
};

/// `settings` are the command's own, and join those of the job and the solver in the record.
Order make_order(const JobOptions& options, const Job& job, const Solver& solver, const OutputOptions& output,
                 const Json& settings = Json::object());

/// Makes the images that the output lacks, and returns the summary that `--json` prints.
Json produce(const Order& order, const Reporter& reporter);

}  // namespace ddim
