#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include "ddim/sampling/solver.h"
#include "sampling/denoiser.h"
#include "sampling/slerp.h"

namespace ddim {
namespace {

constexpr double kDataVariance = 0.25;

// The best estimate for Gaussian data of mean 0.
Estimate ideal(const at::Tensor& x, const Step& step) {
  const double a = step.alpha_bar;
  return {x * (std::sqrt(a) * kDataVariance / (a * kDataVariance + 1 - a))};
}

TEST(Inversion, WithoutRefinementsIsTheUsualStepBackwards) {
  const NoiseSchedule schedule = Noising{.train_steps = 1000}.schedule();
  const std::vector<int> timesteps{900, 500, 200, 30};
  const at::Tensor start = at::linspace(-1, 1, 5, at::kDouble);
  at::Tensor expected = start;
  double p = 1;
  for (const int t : {30, 200, 500, 900}) {
    const double a = schedule.alpha_bar(t);
    const at::Tensor eps = (expected - std::sqrt(a) * ideal(expected, {.alpha_bar = a}).x0) / std::sqrt(1 - a);
    expected = std::sqrt(a) * (expected - std::sqrt(1 - p) * eps) / std::sqrt(p) + std::sqrt(1 - a) * eps;
    p = a;
  }
  EXPECT_TRUE(run_plan(inversion_plan(schedule, timesteps, 0), start, {.denoise = ideal}).allclose(expected, 1e-10));
}

TEST(Inversion, RefinementsConvergeEvenWhereNoSignalIsLeft) {
  const NoiseSchedule schedule = Noising{.train_steps = 1000, .zero_terminal_snr = true}.schedule();
  const std::vector<int> timesteps = spaced_timesteps(schedule, 10, Spacing::kTrailing);
  const at::Tensor start = at::linspace(-1, 1, 5, at::kDouble);
  const LoopHooks hooks{.denoise = ideal};
  const at::Tensor latent = run_plan(inversion_plan(schedule, timesteps, 20), start, hooks);
  EXPECT_TRUE(run_plan(ddim_plan(schedule, timesteps), latent, hooks).allclose(start, 1e-9, 1e-9));
}

// If x0 is known to be 0, x has the variance 1 - alpha-bar whenever the network sees it.
TEST(Resampling, KeepsEachTimestepsNoiseLevel) {
  const NoiseSchedule schedule({0.9, 0.7, 0.4, 0.1});
  for (const double eta : {0.0, 0.5, 1.0}) {
    const Plan plan = resampling_plan(schedule, std::vector{3, 2, 0}, 2, {.eta = eta});
    ASSERT_EQ(plan.size(), 9);
    double variance = 1 - plan[0].alpha_bar;
    for (const Step& step : plan) {
      EXPECT_NEAR(variance, 1 - step.alpha_bar, 1e-12);
      const double kept = std::ranges::find(step.terms, Term::Of::kState, &Term::of)->weight;
      variance = kept * kept * variance + step.noise * step.noise;
    }
    EXPECT_EQ(variance, 0);
    EXPECT_GT(plan[0].noise, 0);
  }
}

TEST(Slerp, TurnsAtAnEvenPaceAndSurvivesLatentsOnOneLine) {
  const at::Tensor east = at::tensor({2.0F, 0.0F});
  const at::Tensor walk = slerp(east, at::tensor({0.0F, 2.0F}), {0, 1.0 / 3, 1});
  EXPECT_TRUE(walk.allclose(at::tensor({2.0F, 0.0F, std::sqrt(3.0F), 1.0F, 0.0F, 2.0F}).view({3, 2})));
  for (const double factor : {1.0, -1.0, 0.0})
    EXPECT_TRUE(slerp(east, east * factor, {0.25})[0].allclose(east * (0.75 + 0.25 * factor)));
}

}  // namespace
}  // namespace ddim
