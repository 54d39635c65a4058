#include "backends/cpu/layers/team.h"

#include <gtest/gtest.h>

#include <csignal>

namespace ddim::cpu {
namespace {

using namespace std::chrono_literals;

TEST(Team, DoesEachShareOnceWithAMemberToItself) {
  Team team(4);
  std::array<std::atomic<int>, 4> busy{};
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> done(1 + round % 4);
    team.run(static_cast<int>(done.size()), [&](int share, int member) {
      EXPECT_EQ(++busy.at(member), 1);
      ++done.at(share);
      if (round % 100 == 3) std::this_thread::sleep_for(3ms);
      --busy.at(member);
    });
    ASSERT_EQ(done, std::vector(done.size(), 1));
  }
}

TEST(Team, AFailureReachesTheCallerAndTheTeamWorksOn) {
  Team team(3);
  for (int failing = 0; failing < 3; ++failing) {
    EXPECT_THROW(team.run(3,
                          [&](int share, int) {
                            if (share == failing) throw std::range_error("failed");
                          }),
                 std::range_error);
    std::atomic<int> done = 0;
    team.run(3, [&](int, int) { ++done; });
    EXPECT_EQ(done, 3);
  }
}

// Has the helper of a team of two run `action`.
void with_helper(Team& team, const std::function<void()>& action) {
  std::atomic<bool> started = false;
  team.run(2, [&](int, int member) {
    if (member == 0) return started.wait(false);
    started = true;
    started.notify_all();
    action();
  });
}

std::atomic<bool> is_frozen = false;

TEST(Team, NeverWaitsForAHelperThatHasNotStarted) {
  Team team(2);
  pthread_t helper{};
  with_helper(team, [&] { helper = pthread_self(); });
  const auto usual = std::signal(SIGUSR1, [](int) {
    for (is_frozen = true; is_frozen;) usleep(100);
  });
  pthread_kill(helper, SIGUSR1);
  while (!is_frozen) std::this_thread::yield();
  std::vector<int> members;
  team.run(2, [&](int, int member) { members.push_back(member); });
  EXPECT_EQ(members, (std::vector{0, 0}));
  is_frozen = false;
  std::signal(SIGUSR1, usual);
}

TEST(Team, WorksAloneAfterAHelperWasHeldUp) {
  Team team(2);
  EXPECT_EQ(team.useful_shares(), 2);
  with_helper(team, [] { std::this_thread::sleep_for(300ms); });
  EXPECT_EQ(team.useful_shares(), 1);
}

}  // namespace
}  // namespace ddim::cpu
