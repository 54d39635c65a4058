#include "backends/workers.h"

#include <algorithm>

namespace ddim {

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

void Helpers::run(int others, const std::function<void()>& work) {
  if (others == 0) return work();
  Job job{work};
  std::unique_lock lock(mutex_);
  for (; idle_ < offers_.size() + others; ++idle_)
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  offers_.insert(offers_.end(), others, &job);
  lock.unlock();
  offered_.notify_all();
  work();
  lock.lock();
  std::erase(offers_, &job);
  finished_.wait(lock, [&] { return job.running == 0; });
}

void Helpers::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [&] { return !offers_.empty(); })) {
    Job& job = *offers_.back();
    offers_.pop_back();
    --idle_;
    ++job.running;
    lock.unlock();
    job.work();
    lock.lock();
    ++idle_;
    --job.running;
    finished_.notify_all();
  }
}

}  // namespace ddim
