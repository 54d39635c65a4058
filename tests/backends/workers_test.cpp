#include "backends/workers.h"

#include <gtest/gtest.h>

#include <latch>
#include <set>

#include "ddim/backends/engine.h"

namespace ddim {
namespace {

TEST(Workers, EveryThreadHasWorkAtEveryCount) {
  EXPECT_EQ(plan_shifts(16, 2, 2), (std::vector<Shift>{{2, 1, 16}}));
  EXPECT_EQ(plan_shifts(3, 2, 2), (std::vector<Shift>{{2, 1, 2}, {1, 2, 1}}));
  EXPECT_EQ(plan_shifts(16, 64, 64), (std::vector<Shift>{{16, 4, 16}}));
  EXPECT_EQ(plan_shifts(5, 8, 1), (std::vector<Shift>{{1, 8, 5}}));
}

struct IdleEngine final : Engine {
  explicit IdleEngine(int count) : Engine({.threads = count, .max_workers = count}) {}
  void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const override {
    use({{}, thread_count});
  }
};

TEST(Workers, AreTheSameThreadsFromCallToCall) {
  const IdleEngine engine(3);
  std::mutex noting;
  std::set<pid_t> threads;
  for (int call = 0; call < 20; ++call) {
    std::latch all_started(3);
    engine.for_each_batch(3, 1, [&](const Worker&, int64_t, int64_t) {
      all_started.arrive_and_wait();
      const std::scoped_lock lock(noting);
      threads.insert(gettid());
    });
  }
  EXPECT_EQ(threads.size(), 3);
}

TEST(Workers, CoverEachItemOnceWithinTheBatch) {
  for (const int threads : {1, 3, 4}) {
    for (int64_t count = 0; count < 40; ++count) {
      std::vector<int> visits(count);
      IdleEngine(threads).for_each_batch(count, 3, [&](const Worker&, int64_t first, int64_t size) {
        EXPECT_TRUE(size >= 1 && size <= 3);
        for (int64_t i = first; i < first + size; ++i) ++visits[i];
      });
      EXPECT_EQ(visits, std::vector<int>(count, 1));
    }
  }
}

}  // namespace
}  // namespace ddim
