#pragma once

#include "commands/job.h"
#include "outputs/sinks/sink.h"

namespace ddim {

/// A further picture, which is drawn once the images are made.
struct SidePicture {
  OutputOptions output;
  /// At most.
  int64_t bytes;
  std::function<std::string()> encode;
};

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
  std::optional<SidePicture> side_picture{};
  /// If the job is one shard, the first and one past the last image of the whole run.
  std::optional<std::pair<int64_t, int64_t>> whole_run{};
};

/// What came of an order.
struct Production {
  Json record;
  std::vector<int> timesteps;
  /// For one image.
  int64_t calls;
  int threads;
  /// The other images were there already.
  int64_t made = 0;
  double seconds = 0;
  std::vector<std::filesystem::path> files{};
  /// The user's pictures from which it started, if any.
  std::vector<std::filesystem::path> inputs{};
};

/// `settings` are the command's own, and join those of the job and the solver in the record.
Order make_order(const JobOptions& options, const Job& job, const Solver& solver, const OutputOptions& output,
                 const Json& settings = Json::object());

/// Such a picture would be written as a patchwork of pure colours, with nothing to say why.
void report_blown_up(int64_t blown_up, int64_t count, const Notify& notify);

/// Makes the images that the output lacks.
Production produce(const Order& order, const Reporter& reporter);

}  // namespace ddim
