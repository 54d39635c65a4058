#include "ddim/backends/engine.h"

#include <ATen/ops/empty.h>

#include <atomic>

#include "backends/workers.h"
#include "base/finite.h"
#include "base/rounding.h"
#include "base/shapes.h"
#include "base/text.h"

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

Engine::Engine(EngineFacts facts, Notify notify)
    : EngineFacts(std::move(facts)), notify_(std::move(notify)), helpers_(std::make_unique<Helpers>()) {}

Engine::~Engine() = default;

void Engine::cover(const Worker& worker, int64_t first, int64_t end, int64_t most, const Work& work) const {
  while (first < end) {
    int halvings = halvings_;
    const int64_t size = divide_up(end - first, divide_up(end - first, std::max<int64_t>(most >> halvings, 1)));
    const bool could_widen = can_widen_range();
    try {
      work(worker, first, size);
      first += size;
    } catch (const c10::OutOfMemoryError&) {
      free_memory();
      if (size == 1)
        throw Error("{} has too little memory for even one image; free some, or use `device` cpu", hardware.name);
      int more = halvings;
      while (most >> more > divide_up(size, 2)) ++more;
      if (halvings_.compare_exchange_strong(halvings, more))
        notify_(fmt::format("{} ran out of memory; going on with {} at a time", hardware.name,
                            counted(most >> more, "image")));
    } catch (const NotFinite&) {
      if (!could_widen) throw;
      if (!widen_range()) continue;
      notify_("the model overflows in float16, so it runs in bfloat16, which has fewer digits");
      if (!check(*this)) throw Error("in bfloat16 the model differs from LibTorch's answers; use `precision` float32");
    }
  }
}

void Engine::for_each_batch(int64_t count, int64_t most, const Work& work) const {
  // A GPU takes one batch at a time, so only whole batches are worth sharing out.
  const bool take_turns = !hardware.device.is_cpu() && count > 0;
  const auto turns = static_cast<int>(std::min<int64_t>(divide_up(count, most), max_workers));
  int64_t start = 0;
  for (const Shift& shift :
       take_turns ? std::vector{Shift{turns, 1, count}} : plan_shifts(count, threads, max_workers)) {
    // Batches of nearly one size, and as many for each worker.
    const int64_t batches =
        take_turns ? divide_up(count, most) : shift.workers * divide_up(shift.count / shift.workers, most);
    std::atomic<int64_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto take_batches = [&](const Worker& own) {
      const Worker worker = stopping_when(failed, own);
      for (int64_t i = next++; i < batches && !failed; i = next++) {
        cover(worker, start + i * shift.count / batches, start + (i + 1) * shift.count / batches, most, work);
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
  at::Tensor answers = at::empty(with_front(count, answer_shape), at::kFloat);
  const auto answer = [&](const Worker& worker, int64_t first, int64_t size) {
    std::vector<at::Tensor> part = inputs;
    for (at::Tensor& input : part) input = input.narrow(0, first, size);
    const bool could_widen = can_widen_range();
    const at::Tensor own = answers.narrow(0, first, size).copy_(worker.bind({})(part));
    if (could_widen && !all_finite(own)) throw NotFinite("an answer is not finite");
  };
  // The caller may have the GPU's turn, for which another worker would wait for ever.
  if (thread_count == 0 && hardware.device.is_cpu()) {
    for_each_batch(count, batch, answer);
  } else {
    with_worker(std::max(thread_count, 1), [&](const Worker& worker) { cover(worker, 0, count, batch, answer); });
  }
  return answers;
}

}  // namespace ddim
