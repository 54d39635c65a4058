#include "ddim/sampling/timesteps.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "ddim/base/error.h"
#include "ddim/base/names.h"

namespace ddim {
namespace {

NoiseSchedule linear(int train_steps) { return NoiseSchedule::from_betas(make_betas(BetaCurve::kLinear, train_steps)); }

TEST(Timesteps, EverySpacingGivesExactlyThatManyDistinctOnesInRange) {
  for (const NoiseSchedule& schedule :
       {linear(1), linear(2), linear(7), linear(300), linear(1000), linear(1000).with_zero_terminal_snr(),
        NoiseSchedule::from_betas(make_betas(BetaCurve::kCosine, 1000)), NoiseSchedule({1, 1, 0.5, 0.5, 0, 0})}) {
    for (size_t kind = 0; kind < names(Spacing{}).size(); ++kind) {
      for (int steps = 1; steps <= schedule.train_steps(); ++steps) {
        const std::vector<int> timesteps = spaced_timesteps(schedule, steps, static_cast<Spacing>(kind));
        ASSERT_EQ(std::ssize(timesteps), steps);
        ASSERT_EQ(std::ranges::adjacent_find(timesteps, std::less_equal{}), timesteps.end()) << kind << " " << steps;
        ASSERT_LT(timesteps.front(), schedule.train_steps());
        ASSERT_GE(timesteps.back(), 0);
      }
    }
  }
}

TEST(Timesteps, FollowTheirFormulasAtEveryCount) {
  const NoiseSchedule schedule = linear(1000);
  for (int steps = 2; steps <= 1000; ++steps) {
    const std::vector<int> trailing = spaced_timesteps(schedule, steps, Spacing::kTrailing);
    const std::vector<int> leading = spaced_timesteps(schedule, steps, Spacing::kLeading);
    const std::vector<int> linspace = spaced_timesteps(schedule, steps, Spacing::kLinspace);
    for (int i = 0; i < steps; ++i) {
      ASSERT_EQ(trailing[steps - 1 - i], std::nearbyint((i + 1) * 1000.0 / steps) - 1);
      ASSERT_EQ(leading[steps - 1 - i], std::floor(i * 1000.0 / steps));
      ASSERT_EQ(linspace[steps - 1 - i], std::nearbyint(i * 999.0 / (steps - 1)));
    }
  }
}

TEST(Timesteps, HaveKnownValues) {
  const NoiseSchedule schedule = linear(1000);
  EXPECT_EQ(spaced_timesteps(schedule, 4, Spacing::kTrailing), (std::vector{999, 749, 499, 249}));
  EXPECT_EQ(spaced_timesteps(schedule, 1, Spacing::kLinspace), std::vector{999});
  EXPECT_EQ(spaced_timesteps(schedule, 10, Spacing::kQuadratic),
            (std::vector{800, 632, 483, 355, 246, 158, 88, 39, 9, 0}));
}

TEST(Timesteps, LogSnrSpacingIsEvenInLogSnr) {
  const NoiseSchedule schedule = linear(1000);
  const auto log_snr = [&](int t) { return std::log(schedule.alpha_bar(t) / (1 - schedule.alpha_bar(t))); };
  const std::vector<int> timesteps = spaced_timesteps(schedule, 5, Spacing::kLogSnr);
  for (int i = 0; i < 4; ++i) {
    EXPECT_NEAR(log_snr(timesteps[i + 1]) - log_snr(timesteps[i]), (log_snr(0) - log_snr(999)) / 4, 0.05);
  }
}

TEST(Timesteps, BadOnesAreRefused) {
  const NoiseSchedule schedule = linear(10);
  EXPECT_THROW(spaced_timesteps(schedule, 0, Spacing::kTrailing), UsageError);
  EXPECT_THROW(spaced_timesteps(schedule, 11, Spacing::kTrailing), UsageError);
  EXPECT_THROW(chosen_timesteps(schedule, {5, 2, 5}), UsageError);
  EXPECT_THROW(chosen_timesteps(schedule, {10}), UsageError);
  EXPECT_THROW(chosen_timesteps(schedule, {-1}), UsageError);
  EXPECT_EQ(chosen_timesteps(schedule, {0, 9, 4}), (std::vector{9, 4, 0}));
}

}  // namespace
}  // namespace ddim
