#pragma once

#include <cmath>

#include "ddim/sampling/plan.h"

namespace ddim {

/// The two ends of a step: from alpha-bar `a` to the less noisy `p`.
struct Hop {
  int timestep;
  double a;
  double p;

  /// e^-h, where h is the rise in half the log of the signal-to-noise ratio. It is 0 where h is infinite.
  double decay() const { return p > 0 ? std::sqrt(a * (1 - p) / (p * (1 - a))) : 1; }
  double rise() const { return -std::log(decay()); }
  /// Whether a slope can be taken over it.
  bool is_ordinary() const { return decay() > 0 && decay() < 1; }
};

/// Checks the options, and leaves out timesteps that are already clean.
std::vector<Hop> hops_of(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options);

/// Which x0 a sampler that works from x0 alone takes. It refuses the options that belong to DDIM.
Term::Of estimate_for(const PlanOptions& options);

}  // namespace ddim
