#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "backends/cpu/layers/memory.h"

namespace ddim::cpu {

/// Threads that help their leader with jobs that last microseconds. The leader takes any share that no helper has
/// started, so a helper that the system is not running costs nothing.
class Team {
 public:
  /// `member` is below the team's size, and no two threads have the same one.
  using Job = std::function<void(int share, int member)>;

  explicit Team(int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return static_cast<int>(posts_.size()) + 1; }

  /// The most shares into which to cut the next job. It halves for a while when helpers miss theirs or are held up
  /// in them, as they are when other programs want the cores.
  int useful_shares();

  /// Does each share once, and returns when all are done. What one throws comes out here.
  void run(int shares, const Job& job);

 private:
  using Clock = std::chrono::steady_clock;
  enum State { kIdle, kAsleep, kOffered, kTaken, kAwaited, kDismissed };

  // Between the leader and one helper.
  struct alignas(2 * kCacheLine) Post {
    std::atomic<int> state = kIdle;
    const Job* job = nullptr;
    std::exception_ptr failure{};
  };

  static void perform(Post& post, int share, int member);
  void serve(int share);
  void dismiss();

  std::vector<Post> posts_;
  // Each hold-up moves this on.
  Clock::time_point calm_at_{};
  int useful_;
  std::vector<std::jthread> helpers_;
};

}  // namespace ddim::cpu
