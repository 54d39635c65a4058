#include "tasks/workers.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tasks/machine.h"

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

TEST(Machine, TheTightestQuotaAboveAGroupCounts) {
  const std::filesystem::path mount = std::filesystem::path(testing::TempDir()) / "ddim-groups";
  for (const char* folder : {"job/step", "cpu/old"}) std::filesystem::create_directories(mount / folder);
  std::ofstream(mount / "job/cpu.max") << "300000 100000\n";
  std::ofstream(mount / "job/step/cpu.max") << "max 100000\n";
  std::ofstream(mount / "cpu/old/cpu.cfs_quota_us") << "150000\n";
  std::ofstream(mount / "cpu/old/cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(core_quota(mount, "/job/step"), 3);
  EXPECT_EQ(core_quota(mount, "/old"), 1.5);
  EXPECT_TRUE(std::isinf(core_quota(mount, "/")));
  std::filesystem::remove_all(mount);
}

}  // namespace
}  // namespace ddim
