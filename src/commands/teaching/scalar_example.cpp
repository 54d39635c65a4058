#include "commands/teaching/scalar_example.h"

#include <ATen/ops/full.h>

#include <cmath>

#include "models/overrides.h"
#include "sampling/denoiser.h"
#include "sampling/noise.h"

namespace ddim {
namespace {

at::Tensor scalar(double value) { return at::full({1, 1}, value, at::kDouble); }

std::vector<double> draws_for(const ScalarExample& example, const Plan& plan) {
  // The last step adds no noise.
  const size_t needed = std::ranges::any_of(plan, &Step::noise) ? plan.size() - 1 : 0;
  if (!example.draws.empty() && example.draws.size() < needed)
    throw UsageError("these steps need {} `draws`; give more, or none for those of `seed`", needed);
  std::vector<double> draws = example.draws;
  if (draws.empty() && !example.seed) draws = {0.5, -0.5, 0.5, 0.3};
  ImageNoise noise(example.seed.value_or(0), std::array<int64_t, 1>{}, {1});
  while (draws.size() < needed) draws.push_back(noise.draw().item<double>());
  return draws;
}

}  // namespace

Training ScalarExample::training(const TrainingOverrides& overrides) const {
  Training training({.train_steps = 1000}, {}, {.shape = {1}, .clip = false});
  if (!overrides.schedule && !overrides.train_steps && !overrides.beta_start && !overrides.beta_end) {
    double previous = 1;
    for (const double alpha_bar : alpha_bars) {
      if (!(alpha_bar > 0 && alpha_bar <= previous))
        throw UsageError("`alpha_bar` starts at t = 0 and must fall, staying above 0; {} does not", alpha_bar);
      training.betas.push_back(1 - alpha_bar / std::exchange(previous, alpha_bar));
    }
    training.train_steps = static_cast<int>(alpha_bars.size());
  }
  return settle_training(training, overrides, "the example", ignore);
}

ScalarRun ScalarExample::run(const Training& training, const Solver& solver) const {
  const Plan& plan = solver.plan;
  const std::vector<double> zs = draws_for(*this, plan);
  const double start = training.schedule().alpha_bar(solver.timesteps.front());
  std::vector<ScalarStep> steps;
  const auto note = [&](const StepReport& report) {
    const Step& step = plan[report.index];
    const double p = report.index + 1 < plan.size() ? plan[report.index + 1].alpha_bar : 1;
    const double z = step.noise != 0 ? zs.at(report.index) : 0;
    const auto estimate = report.x0.item<double>();
    const auto next = report.after.item<double>();
    steps.push_back({.t = step.timestep,
                     .alpha_bar = step.alpha_bar,
                     .x = report.before.item<double>(),
                     .x0 = estimate,
                     .direction = next - std::sqrt(p) * estimate - step.noise * z,
                     .sigma = step.noise,
                     .z = step.noise != 0 ? std::optional(z) : std::nullopt,
                     .next = next});
  };
  const auto end =
      run_plan(plan, scalar(std::sqrt(start) * x0 + std::sqrt(1 - start) * eps),
               {.denoise = make_denoiser([&](const auto&) { return scalar(eps); }, {}, training.train_steps),
                .draw_noise = [&] { return scalar(zs.at(steps.size())); },
                .observe = note})
          .item<double>();
  return {steps, end, end - x0};
}

}  // namespace ddim
