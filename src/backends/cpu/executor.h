#pragma once

#include <atomic>
#include <chrono>
#include <unordered_map>

#include "backends/cpu/layers/team.h"
#include "backends/cpu/program.h"

namespace ddim::cpu {

/// Thread time spent in each task of the work on an image, then by step, and then by request.
struct Timings {
  explicit Timings(const Program& program) : nanoseconds(program.by_image.tasks.size() + 2) {}
  std::vector<std::atomic<int64_t>> nanoseconds;
  std::atomic<int64_t> images = 0;
};

/// Runs a program for one thread at a time. Its memory, helpers and the preludes' results last from call to call.
class Executor {
 public:
  /// Both must outlive it.
  explicit Executor(const Program& program, Timings* timings = nullptr) : program_(program), timings_(timings) {}

  /// The most threads that can work on a call without starting more.
  int threads_at_hand() const { return team_->size(); }

  /// The network with its last inputs fixed. It refers to this object, and `threads` work on each of its calls.
  Network bind(std::vector<at::Tensor> fixed, int threads);

 private:
  using Clock = std::chrono::steady_clock;
  /// A prelude's results, by the bytes of its inputs.
  using Kept = std::unordered_map<std::string, at::Tensor>;

  std::vector<at::Tensor> results_by_request(const std::vector<at::Tensor>& inputs);
  at::Tensor result_of(const Routine& prelude, Kept& kept, std::string key, const std::vector<at::Tensor>& inputs,
                       int64_t image);
  at::Tensor call(const std::vector<at::Tensor>& inputs, const std::vector<at::Tensor>& by_request);
  void run(const Routine& routine, std::span<const Frame> frames);
  void charge(size_t task, Clock::time_point& since) const;

  const Program& program_;
  Timings* timings_;
  std::unique_ptr<Team> team_ = std::make_unique<Team>(1);
  int threads_ = 1;
  std::vector<Scratch> scratch_{1};
  Pages arena_;
  Pages shared_;
  std::vector<Frame> frames_;
  Kept steps_;
  Kept last_request_;
};

}  // namespace ddim::cpu
