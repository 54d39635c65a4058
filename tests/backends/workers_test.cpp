#include "backends/workers.h"

#include <gtest/gtest.h>

namespace ddim {
namespace {

TEST(Workers, EveryThreadHasWorkAtEveryCount) {
  EXPECT_EQ(plan_shifts(16, 2, 2), (std::vector<Shift>{{2, 1, 16}}));
  EXPECT_EQ(plan_shifts(3, 2, 2), (std::vector<Shift>{{2, 1, 2}, {1, 2, 1}}));
  EXPECT_EQ(plan_shifts(16, 64, 64), (std::vector<Shift>{{16, 4, 16}}));
  EXPECT_EQ(plan_shifts(5, 8, 1), (std::vector<Shift>{{1, 8, 5}}));
}

TEST(Workers, CoverEachItemOnceWithinTheBatch) {
  for (const int threads : {1, 3, 4}) {
    for (int64_t count = 0; count < 40; ++count) {
      std::vector<int> visits(count);
      const Engine engine{.open = [](int) { return Network{}; }, .threads = threads, .max_workers = threads};
      for_each_batch(engine, count, 3, [&](const Worker&, int64_t first, int64_t size) {
        EXPECT_TRUE(size >= 1 && size <= 3);
        for (int64_t i = first; i < first + size; ++i) ++visits[i];
      });
      EXPECT_EQ(visits, std::vector<int>(count, 1));
    }
  }
}

}  // namespace
}  // namespace ddim
