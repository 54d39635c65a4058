#pragma once

#include "ddim/models/overrides.h"
#include "ddim/sampling/solver.h"
#include "outputs/scalar_run.h"

namespace ddim {

/// One number in place of an image, and a network that always gives the same answer.
struct ScalarExample {
  /// From t = 0, unless the training flags name a schedule.
  std::vector<double> alpha_bars{1, 0.8, 0.6, 0.4, 0.2};
  double x0 = 5;
  double eps = 1;
  /// The noise of each step. By default the worked example's, and after those the seed's.
  std::vector<double> draws{};
  /// If set, every draw is the seed's.
  std::optional<uint32_t> seed{};

  Training training(const TrainingOverrides& overrides) const;

  /// Goes through the sampling loop, from the x that x0 and eps make at the first timestep.
  ScalarRun run(const Training& training, const Solver& solver) const;
};

}  // namespace ddim
