#include "cpu/layers/team.h"

#include <hwy/cache_control.h>

#include <chrono>
#include <utility>

namespace ddim::cpu {
namespace {

struct Abandoned {};

void wait_while(const std::atomic<int>& counter, int value) {
  constexpr int kSpinsPerYield = 500;
  constexpr auto kPatience = std::chrono::milliseconds(2);
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int i = 0; i < kSpinsPerYield; ++i) {
      if (counter.load(std::memory_order_acquire) != value) return;
      hwy::Pause();
    }
    // The thread that is awaited may need this core.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kPatience);
  counter.wait(value);
}

void add_and_wake(std::atomic<int>& counter, int amount) {
  counter += amount;
  counter.notify_all();
}

}  // namespace

Team::Team(int size) : size_(size) {
  try {
    for (int rank = 1; rank < size; ++rank) helpers_.emplace_back([this, rank] { serve(rank); });
  } catch (...) {
    stop();
    throw;
  }
}

Team::~Team() { stop(); }

void Team::stop() {
  job_ = nullptr;
  add_and_wake(jobs_started_, 1);
}

void Team::serve(int rank) {
  for (int seen = 0;; ++seen) {
    wait_while(jobs_started_, seen);
    if (job_ == nullptr) return;
    perform(rank);
    add_and_wake(working_, -1);
  }
}

void Team::perform(int rank) {
  try {
    (*job_)(rank);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
    add_and_wake(barriers_passed_, 1);
  }
}

void Team::run(const std::function<void(int)>& job) {
  job_ = &job;
  working_ = size_ - 1;
  add_and_wake(jobs_started_, 1);
  perform(0);
  for (int left = working_; left != 0; left = working_) wait_while(working_, left);
  if (failed_.exchange(false)) {
    arrived_ = 0;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void Team::barrier() {
  if (size_ == 1) return;
  const int passed = barriers_passed_;
  if (failed_) throw Abandoned{};
  if (++arrived_ == size_) {
    arrived_.store(0, std::memory_order_relaxed);
    add_and_wake(barriers_passed_, 1);
  } else {
    wait_while(barriers_passed_, passed);
  }
  if (failed_) throw Abandoned{};
}

}  // namespace ddim::cpu
