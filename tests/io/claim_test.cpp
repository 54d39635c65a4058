#include "io/claim.h"

#include <gtest/gtest.h>

#include <fstream>

#include "ddim/base/error.h"

namespace ddim {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class Claims : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  Claim::Terms terms(std::chrono::milliseconds patience = 1h) const {
    return {.folder = folder / "deep/.claim", .shown = "it", .patience = patience};
  }

  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("ddim-claims-{}", getpid());
};

struct GaveUp {};
const Reporter kImpatient{.notify = [](std::string_view) { throw GaveUp{}; }};

TEST_F(Claims, AreHeldByOneAtATimeAndLeaveNothing) {
  std::atomic<int> holders = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 25; ++i) {
          const Claim claim(terms(), {});
          EXPECT_EQ(++holders, 1);
          std::this_thread::sleep_for(200us);
          --holders;
        }
      });
    }
  }
  EXPECT_FALSE(fs::exists(terms().folder));
  fs::remove_all(folder);
  Claim(terms(), {}).confirm();
  EXPECT_FALSE(fs::exists(folder));
}

TEST_F(Claims, AHolderOnAnotherMachineCountsUntilItFallsSilent) {
  fs::create_directories(terms().folder);
  const fs::path token = terms().folder / "all elsewhere 1 s1 @node7 0";
  std::ofstream(token).close();
  EXPECT_THROW(Claim(terms(), kImpatient), GaveUp);
  EXPECT_TRUE(fs::exists(token));
  const Claim claim(terms(50ms), {});
  EXPECT_FALSE(fs::exists(token));
}

TEST_F(Claims, AHolderKeepsTouchingItsFileAndNoticesItsLoss) {
  const Claim claim(terms(50ms), {});
  const fs::path token = fs::directory_iterator(terms().folder)->path();
  const fs::file_time_type long_ago = fs::file_time_type::clock::now() - 1h;
  fs::last_write_time(token, long_ago);
  for (int i = 0; i < 10'000 && fs::last_write_time(token) == long_ago; ++i) std::this_thread::sleep_for(1ms);
  EXPECT_NE(fs::last_write_time(token), long_ago);
  fs::remove(token);
  EXPECT_THROW(claim.confirm(), Error);
}

}  // namespace
}  // namespace ddim
