#include "ddim/sampling/solver.h"

#include <algorithm>

#include "ddim/base/error.h"

namespace ddim {

Solver make_solver(const Training& training, const SolverOptions& options, ModelTraits traits) {
  constexpr int kDefaultSteps = 50;
  const bool ddpm = options.method == Method::kDdpm;
  if (ddpm && options.eta.value_or(1) != 1) throw UsageError("ddpm is eta 1; drop `eta` or use `method` ddim");
  if (options.variance == Variance::kLearned && !traits.learns_variance) {
    throw UsageError("the model has not learned a variance; drop `variance` learned");
  }

  const NoiseSchedule schedule = training.schedule();
  const int steps = options.steps.value_or(ddpm ? training.train_steps : std::min(kDefaultSteps, training.train_steps));
  const bool spaced = options.timesteps.empty();
  Solver solver{
      .method = options.method,
      .timesteps =
          spaced ? spaced_timesteps(schedule, steps, options.spacing) : chosen_timesteps(schedule, options.timesteps),
      .spacing = spaced ? std::optional(options.spacing) : std::nullopt,
      .options = {.eta = options.eta.value_or(ddpm ? 1 : 0),
                  .clip = options.clip.value_or(training.clips(traits.makes_pixels) ? Clip::kRederive : Clip::kNone),
                  .variance = options.variance.value_or(ddpm && traits.learns_variance ? Variance::kLearned
                                                                                       : Variance::kPosterior),
                  .final_alpha_bar = options.final_alpha_bar},
      .plan = {}};
  const auto plan = options.method == Method::kDpmSolver ? dpm_solver_plan
                    : options.method == Method::kUniPc   ? unipc_plan
                                                         : ddim_plan;
  solver.plan = plan(schedule, solver.timesteps, solver.options);
  return solver;
}

Solver converged_solver(const Training& training, std::optional<Clip> clip, ModelTraits traits,
                        std::optional<int> first_timestep) {
  constexpr int kSteps = 100;
  if (clip == Clip::kKeep) clip = Clip::kRederive;
  const int length = first_timestep.value_or(training.train_steps - 1) + 1;
  const NoiseSchedule up_to_first(std::vector<double>(length, 1));
  return make_solver(training,
                     {.method = Method::kDpmSolver,
                      .timesteps = spaced_timesteps(up_to_first, std::min(kSteps, length), Spacing::kTrailing),
                      .clip = clip},
                     traits);
}

std::optional<int> limiting_start(const Solver& solver) {
  const bool stops_short = solver.spacing ? solver.spacing == Spacing::kQuadratic : solver.plan_hash.empty();
  return stops_short ? std::optional(solver.timesteps.front()) : std::nullopt;
}

}  // namespace ddim
