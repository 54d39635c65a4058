#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <gtest/gtest.h>

#include "ddim/base/error.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/timesteps.h"
#include "sampling/denoiser.h"
#include "sampling/reference_case.h"

namespace ddim {
namespace {

// A scalar whose x0 is 5, and a predictor that always answers 1.
std::vector<double> worked_example(const std::vector<int>& timesteps, const PlanOptions& options) {
  const Network ones = [](const std::vector<at::Tensor>& inputs) { return at::ones_like(inputs[0]); };
  const std::array draws{0.5, -0.5, 0.5, 0.3};
  std::vector<double> path;
  run_plan(ddim_plan(NoiseSchedule({1, 0.8, 0.6, 0.4, 0.2}), timesteps, options), at::full({1, 1}, 3.1305),
           {.denoise = make_denoiser(ones, {}, 5),
            .draw_noise = [&] { return at::full({1, 1}, draws.at(path.size())); },
            .observe = [&](const StepReport& step) { path.push_back(step.after.item<double>()); }});
  return path;
}

void expect_path(const std::vector<double>& found, const std::vector<double>& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], tolerance) << "step " << i;
}

TEST(Ddim, ReproducesTheWorkedExample) {
  expect_path(worked_example({4, 3, 2, 1}, {}), {3.9369, 4.5054, 4.9193, 5}, 1e-4);
  expect_path(worked_example({4, 2}, {}), {4.5054, 5}, 1e-4);
  expect_path(worked_example({4}, {}), {5}, 1e-4);
  expect_path(worked_example({4, 3, 2, 1}, {.eta = 1, .variance = Variance::kFull}), {3.5496, 3.0828, 3.0526, 2.913},
              1e-3);
}

TEST(Ddim, SpendsNoCallOnACleanTimestep) { EXPECT_EQ(worked_example({4, 3, 2, 1, 0}, {}).size(), 4); }

at::Tensor reference_run(const Training& training, int steps, const PlanOptions& options) {
  const NoiseSchedule schedule = training.schedule();
  return run_reference_case(ddim_plan(schedule, spaced_timesteps(schedule, steps, Spacing::kLeading), options),
                            training);
}

TEST(Ddim, ReproducesTheValuesOfDiffusers) {
  const PlanOptions keep{.clip = Clip::kKeep};
  expect_magnitudes(reference_run(Training({.train_steps = 1000}), 10, keep), 172.0067, 0.223967);
  expect_magnitudes(reference_run(Training({.train_steps = 1000}, {.prediction = Prediction::kV}), 10, keep), 52.5302,
                    0.0684);
  const Training noisier({.train_steps = 1000, .beta_start = 0.01});
  expect_magnitudes(reference_run(noisier, 10, keep), 149.8295, 0.1951);
  expect_magnitudes(reference_run(noisier, 10, {.clip = Clip::kKeep, .final_alpha_bar = 0.99}), 149.0784, 0.1941);
}

TEST(Ddpm, ReproducesTheValuesOfDiffusers) {
  expect_magnitudes(reference_run(Training({.train_steps = 1000}), 1000, {.eta = 1}), 258.9606, 0.3372);
  expect_magnitudes(reference_run(Training({.train_steps = 1000}, {.prediction = Prediction::kV}), 1000, {.eta = 1}),
                    202.0296, 0.2631);
}

// Algorithm 2 of Ho et al. 2020, from the betas alone.
at::Tensor ancestral_sample(const Network& network, const std::vector<double>& betas, at::Tensor x,
                            bool large_variance) {
  std::vector<double> alpha_bar{1};
  for (const double beta : betas) alpha_bar.push_back(alpha_bar.back() * (1 - beta));
  const at::Generator generator = at::detail::createCPUGenerator(0);
  for (auto t = std::ssize(betas); t >= 1; --t) {
    const double beta = betas[t - 1];
    const at::Tensor eps = network({x, at::full({x.size(0)}, t - 1, at::kLong)});
    x = (x - beta / std::sqrt(1 - alpha_bar[t]) * eps) / std::sqrt(1 - beta);
    const double variance = large_variance ? beta : beta * (1 - alpha_bar[t - 1]) / (1 - alpha_bar[t]);
    if (t > 1) x = x + std::sqrt(variance) * at::randn(x.sizes(), generator);
  }
  return x;
}

TEST(Ddpm, IsDdimAtEtaOneOverAllTimesteps) {
  for (const bool large : {false, true}) {
    const at::Tensor expected = ancestral_sample(reference_network, make_betas(BetaCurve::kLinear, 1000),
                                                 reference_start().to(at::kDouble), large);
    const at::Tensor found =
        reference_run(Training({.train_steps = 1000}), 1000,
                      {.eta = 1, .clip = Clip::kNone, .variance = large ? Variance::kBeta : Variance::kPosterior});
    EXPECT_LT((found - expected).abs().max().item<double>(), 1e-4);
  }
}

TEST(Ddim, StaysFiniteAtZeroTerminalSnrForEveryEta) {
  const Training training({.train_steps = 1000, .zero_terminal_snr = true}, {.prediction = Prediction::kV});
  const NoiseSchedule schedule = training.schedule();
  ASSERT_EQ(schedule.alpha_bar(999), 0);
  for (const double eta : {0.0, 0.3, 1.0}) {
    for (const int steps : {1, 2, 50, 1000}) {
      const Plan plan = ddim_plan(schedule, spaced_timesteps(schedule, steps, Spacing::kTrailing), {.eta = eta});
      EXPECT_LE(run_reference_case(plan, training).abs().max().item<double>(), 1);
    }
  }
}

TEST(Solvers, ReproduceTheValuesOfDiffusers) {
  const std::vector timesteps{999, 899, 799, 699, 599, 500, 400, 300, 200, 100};
  const auto mean = [&](auto make_plan, Prediction prediction) {
    const Training training({.train_steps = 1000}, {.prediction = prediction});
    const NoiseSchedule schedule = training.schedule();
    const Plan plan = make_plan(schedule, timesteps, {.clip = Clip::kNone, .final_alpha_bar = schedule.alpha_bar(0)});
    return run_reference_case(plan, training).abs().mean().template item<double>();
  };
  EXPECT_NEAR(mean(dpm_solver_plan, Prediction::kEps), 0.3301, 1e-4);
  EXPECT_NEAR(mean(dpm_solver_plan, Prediction::kV), 0.2251, 1e-4);
  EXPECT_NEAR(mean(unipc_plan, Prediction::kEps), 0.2464, 1e-4);
  EXPECT_NEAR(mean(unipc_plan, Prediction::kV), 0.1014, 1e-4);
}

TEST(Solvers, StayFiniteFromZeroSignalToNoNoise) {
  const Training training({.train_steps = 1000, .zero_terminal_snr = true}, {.prediction = Prediction::kV});
  const NoiseSchedule schedule = training.schedule();
  for (const int steps : {1, 2, 3, 20, 1000}) {
    const std::vector<int> timesteps = spaced_timesteps(schedule, steps, Spacing::kTrailing);
    for (const Plan& plan : {dpm_solver_plan(schedule, timesteps), dpm_solver_plan(schedule, timesteps, {.eta = 1}),
                             unipc_plan(schedule, timesteps)}) {
      EXPECT_LE(run_reference_case(plan, training).abs().max().item<double>(), 1);
    }
  }
}

TEST(Loop, NamesTheStepAtWhichTheClampWouldHideAnInfinity) {
  const Training training({.train_steps = 1000});
  const Network overflowing = [](const std::vector<at::Tensor>& inputs) {
    return at::full_like(inputs[0], inputs[1][0].item<int>() == 500 ? INFINITY : 0);
  };
  try {
    run_plan(ddim_plan(training.schedule(), std::vector{999, 500, 3}), reference_start(),
             {.denoise = make_denoiser(overflowing, training, training.train_steps),
              .clamp = [](const at::Tensor& x0) { return x0.clamp(-1, 1); }});
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("step 2 of 3 (timestep 500)"), std::string::npos) << error.what();
  }
}

}  // namespace
}  // namespace ddim
