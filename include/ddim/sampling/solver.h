#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ddim/base/names.h"
#include "ddim/sampling/plan.h"
#include "ddim/sampling/timesteps.h"
#include "ddim/sampling/training.h"

namespace ddim {

enum class Method { kDdim, kDdpm, kDpmSolver, kUniPc };
constexpr auto names(Method) { return std::array{"ddim", "ddpm", "dpm++", "unipc"}; }

/// What is left unset takes the default for the method and the model.
struct SolverOptions {
  Method method = Method::kDdim;
  std::optional<int> steps{};
  std::optional<double> eta{};
  Spacing spacing = Spacing::kTrailing;
  /// In place of `steps` and `spacing`.
  std::vector<int> timesteps{};
  std::optional<Clip> clip{};
  std::optional<Variance> variance{};
  double final_alpha_bar = 1;
};

/// A way from noise to samples, with every default filled in.
struct Solver {
  Method method;
  std::vector<int> timesteps;
  /// Unset if the user listed the timesteps.
  std::optional<Spacing> spacing;
  PlanOptions options;
  Plan plan;
  /// Of a fitted plan, whose method means nothing.
  std::string plan_name{};
  std::string plan_hash{};

  std::string_view name() const { return plan_hash.empty() ? name_of(method) : "plan"; }
};

/// What a model's answers hold, which some defaults depend on.
struct ModelTraits {
  bool makes_pixels = true;
  bool learns_variance = false;
};

Solver make_solver(const Training& training, const SolverOptions& options, ModelTraits traits = {});

/// Follows the eta 0 path so closely that more steps would change next to nothing. It gives the noise to the network at
/// `first_timestep`, by default the last of the schedule.
Solver converged_solver(const Training& training, std::optional<Clip> clip, ModelTraits traits,
                        std::optional<int> first_timestep = {});

/// Where the solver's path would start if it had many more steps. Empty for the last timestep of the schedule.
std::optional<int> limiting_start(const Solver& solver);

}  // namespace ddim
