#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ddim/schedule.h"

namespace ddim {

/// Where the step's direction comes from: the clamped x0, the network's own eps, or an x0 that is never clamped.
enum class Clip { kRederive, kKeep, kNone };
constexpr auto names(Clip) { return std::array{"rederive", "keep", "none"}; }

enum class Variance { kPosterior, kBeta, kLearned, kFull };
constexpr auto names(Variance) { return std::array{"posterior", "beta", "learned", "full"}; }

/// The two variances between which a network's learned one lies.
struct VarianceBounds {
  double posterior;
  double beta;
};

/// One network call, then x = state * x + clamped * clamp(x0) + raw * x0 + noise * z.
struct Step {
  int timestep = 0;
  double alpha_bar = 0;
  double state = 0;
  double clamped = 0;
  double raw = 0;
  double noise = 0;
  /// When set, z is also scaled by the deviation that the network gives.
  std::optional<VarianceBounds> learned{};
};

using Plan = std::vector<Step>;

struct DdimOptions {
  double eta = 0;
  Clip clip = Clip::kRederive;
  Variance variance = Variance::kPosterior;
  double final_alpha_bar = 1;
};

/// DDIM over falling timesteps. Eta 1 is DDPM.
Plan ddim_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const DdimOptions& options = {});

}  // namespace ddim
