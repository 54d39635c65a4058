#pragma once

#include <array>
#include <vector>

#include "ddim/sampling/schedule.h"

namespace ddim {

enum class Spacing { kTrailing, kLeading, kLinspace, kQuadratic, kLogSnr };
constexpr auto names(Spacing) { return std::array{"trailing", "leading", "linspace", "quadratic", "logsnr"}; }

/// Exactly `steps` distinct timesteps, noisiest first.
std::vector<int> spaced_timesteps(const NoiseSchedule& schedule, int steps, Spacing spacing);

/// A user's timesteps, noisiest first. Repeated and out-of-range ones are refused.
std::vector<int> chosen_timesteps(const NoiseSchedule& schedule, std::vector<int> timesteps);

}  // namespace ddim
