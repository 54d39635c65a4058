#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ddim/plan.h"
#include "ddim/timesteps.h"
#include "ddim/training.h"

namespace ddim {

enum class Method { kDdim, kDdpm };
constexpr auto names(Method) { return std::array{"ddim", "ddpm"}; }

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
  DdimOptions options;
  Plan plan;
};

/// What a model's answers hold, which some defaults depend on.
struct ModelTraits {
  bool makes_pixels = true;
  bool learns_variance = false;
};

Solver make_solver(const Training& training, const SolverOptions& options, ModelTraits traits = {});

}  // namespace ddim
