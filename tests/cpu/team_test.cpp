#include "cpu/layers/team.h"

#include <gtest/gtest.h>

#include <numeric>

namespace ddim::cpu {
namespace {

TEST(Team, AFailureReachesTheCallerAndTheTeamWorksOn) {
  Team team(3);
  for (int failing = 0; failing < 3; ++failing) {
    EXPECT_THROW(team.run([&](int rank) {
      team.barrier();
      if (rank == failing) throw std::range_error("failed");
      team.barrier();
    }),
                 std::range_error);

    std::vector<int> written(3);
    std::vector<int> seen(3);
    team.run([&](int rank) {
      written[rank] = rank + 1;
      team.barrier();
      seen[rank] = std::reduce(written.begin(), written.end());
    });
    EXPECT_EQ(seen, (std::vector{6, 6, 6}));
  }
}

}  // namespace
}  // namespace ddim::cpu
