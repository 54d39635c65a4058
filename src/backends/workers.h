#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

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

/// Threads that sleep between long jobs. There are as many as all callers together have needed at once.
class Helpers {
 public:
  /// Runs `work`, which must not throw, on this thread and on up to `others` more. One that has not started by the
  /// time this thread is done does not start at all.
  void run(int others, const std::function<void()>& work);

 private:
  struct Job {
    const std::function<void()>& work;
    int running = 0;
  };

  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::condition_variable finished_;
  // An entry for each helper that is wanted.
  std::vector<Job*> offers_;
  size_t idle_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace ddim
