#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "cpu/layers/memory.h"

namespace ddim::cpu {

/// Threads that work on one call together. Layers last microseconds, so waiting spins before it sleeps.
class Team {
 public:
  explicit Team(int size);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }
  /// Calls `job` with each rank, 0 on this thread. If one throws, the others stop at their next barrier.
  void run(const std::function<void(int rank)>& job);
  /// Within a job, waits for every member.
  void barrier();

 private:
  void serve(int rank);
  void perform(int rank);
  void stop();

  int size_;
  const std::function<void(int)>* job_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  alignas(kCacheLine) std::atomic<int> jobs_started_ = 0;
  alignas(kCacheLine) std::atomic<int> working_ = 0;
  alignas(kCacheLine) std::atomic<int> arrived_ = 0;
  alignas(kCacheLine) std::atomic<int> barriers_passed_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace ddim::cpu
