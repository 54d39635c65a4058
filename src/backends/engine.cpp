#include "ddim/backends/engine.h"

#include <ATen/ops/empty.h>

#include <atomic>

#include "backends/workers.h"

namespace ddim {
namespace {

struct Abandoned {};

Worker stopping_when(const std::atomic<bool>& failed, const Worker& worker) {
  const auto bind = [&](const std::vector<at::Tensor>& fixed) -> Network {
    return [&failed, network = worker.bind(fixed)](const std::vector<at::Tensor>& inputs) {
      return failed ? throw Abandoned{} : network(inputs);
    };
  };
  return {bind, worker.threads};
}

}  // namespace

Engine::Engine(EngineFacts facts) : EngineFacts(std::move(facts)), helpers_(std::make_unique<Helpers>()) {}

Engine::~Engine() = default;

void Engine::for_each_batch(int64_t count, int64_t most,
                            const std::function<void(const Worker&, int64_t, int64_t)>& work) const {
  int64_t start = 0;
  for (const Shift& shift : plan_shifts(count, threads, max_workers)) {
    // Batches of nearly one size, and as many for each worker.
    const int64_t batches = shift.workers * ((shift.count / shift.workers + most - 1) / most);
    std::atomic<int64_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto take_batches = [&](const Worker& own) {
      const Worker worker = stopping_when(failed, own);
      for (int64_t i = next++; i < batches && !failed; i = next++) {
        const int64_t first = i * shift.count / batches;
        work(worker, start + first, (i + 1) * shift.count / batches - first);
      }
    };
    helpers_->run(shift.workers - 1, [&] {
      try {
        with_worker(shift.threads_each, take_batches);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
    start += shift.count;
  }
}

at::Tensor Engine::run(const std::vector<at::Tensor>& inputs, int thread_count) const {
  const int64_t count = inputs[0].size(0);
  Shape shape = answer_shape;
  shape.insert(shape.begin(), count);
  at::Tensor answers = at::empty(shape, at::kFloat);
  const auto answer = [&](const Worker& worker, int64_t first, int64_t size) {
    std::vector<at::Tensor> part = inputs;
    for (at::Tensor& input : part) input = input.narrow(0, first, size);
    answers.narrow(0, first, size).copy_(worker.bind({})(part));
  };
  if (thread_count == 0) {
    for_each_batch(count, batch, answer);
  } else {
    with_worker(thread_count, [&](const Worker& worker) {
      for (int64_t first = 0; first < count; first += batch) answer(worker, first, std::min(batch, count - first));
    });
  }
  return answers;
}

}  // namespace ddim
