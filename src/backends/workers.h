#pragma once

#include <functional>
#include <vector>

#include "ddim/backends/engine.h"

namespace ddim {

/// Workers of equal size that share out the next `count` items.
struct Shift {
  int workers;
  int threads_each;
  int64_t count;
  bool operator==(const Shift&) const = default;
};

/// Gives each thread its own items while there are enough, then puts threads together on those left over.
std::vector<Shift> plan_shifts(int64_t count, int threads, int max_workers);

struct Worker {
  /// It throws once another worker has failed, so that all stop soon.
  Network network;
  int threads;
};

/// Covers items 0 to `count` - 1 in batches of at most `batch`, on all the engine's threads.
void for_each_batch(const Engine& engine, int64_t count, int64_t batch,
                    const std::function<void(const Worker& worker, int64_t first, int64_t size)>& work);

}  // namespace ddim
