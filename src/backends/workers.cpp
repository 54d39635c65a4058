#include "backends/workers.h"

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>

#include <atomic>
#include <exception>
#include <thread>

#include "base/aten_threads.h"

namespace ddim {
namespace {

struct Abandoned {};

void run_shift(const Engine& engine, const Shift& shift, int64_t start, int64_t batch,
               const std::function<void(const Worker&, int64_t, int64_t)>& work) {
  // Batches of nearly one size, and as many for each worker.
  const int64_t batches = shift.workers * ((shift.count / shift.workers + batch - 1) / batch);
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto run_worker = [&] {
    try {
      const c10::InferenceMode inference;
      // The native engine brings its own threads, and ATen's sums depend on how many it has.
      const AtenThreads threads(engine.kind == EngineKind::kNative ? 1 : engine.threads);
      const Network network = engine.open(shift.threads_each);
      const Worker worker{
          [&](const std::vector<at::Tensor>& inputs) { return failed ? throw Abandoned{} : network(inputs); },
          shift.threads_each};
      for (int64_t i = next++; i < batches && !failed; i = next++) {
        const int64_t first = i * shift.count / batches;
        work(worker, start + first, (i + 1) * shift.count / batches - first);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < shift.workers; ++i) others.emplace_back(run_worker);
    run_worker();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

std::vector<Shift> plan_shifts(int64_t count, int threads, int max_workers) {
  std::vector<Shift> shifts;
  while (count > 0) {
    auto workers = static_cast<int>(std::min<int64_t>({count, threads, max_workers}));
    while (threads % workers != 0) --workers;
    shifts.push_back({workers, threads / workers, count - count % workers});
    count %= workers;
  }
  return shifts;
}

void for_each_batch(const Engine& engine, int64_t count, int64_t batch,
                    const std::function<void(const Worker&, int64_t, int64_t)>& work) {
  int64_t start = 0;
  for (const Shift& shift : plan_shifts(count, engine.threads, engine.max_workers)) {
    run_shift(engine, shift, start, batch, work);
    start += shift.count;
  }
}

}  // namespace ddim
