#pragma once

#include <atomic>

#include "backends/cpu/program.h"

namespace ddim::cpu {

/// Thread time spent in each task of a program, and last on the timestep and label.
struct Timings {
  explicit Timings(const Program& program) : nanoseconds(program.by_image.tasks.size() + 1) {}
  std::vector<std::atomic<int64_t>> nanoseconds;
  std::atomic<int64_t> images = 0;
};

/// A network for one calling thread, which works on each call with `threads` - 1 others.
Network open_executor(std::shared_ptr<const Program> program, int threads, std::shared_ptr<Timings> timings = {});

/// How many images a thread should take at a time.
int64_t preferred_batch(const Program& program);

}  // namespace ddim::cpu
