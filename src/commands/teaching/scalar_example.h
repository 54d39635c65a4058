#pragma once

#include "ddim/base/reporter.h"
#include "ddim/sampling/solver.h"
#include "io/json.h"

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

  /// Goes through the sampling loop, from the x that x0 and eps make at the first timestep. Gives the "steps", where
  /// the path comes to an "end", and its "error".
  Json run(const Training& training, const Solver& solver) const;
};

/// The numbers of a step, by their keys and titles.
constexpr std::array<std::pair<const char*, const char*>, 8> kScalarColumns{{{"t", "t"},
                                                                             {"alpha_bar", "alpha-bar"},
                                                                             {"x", "x"},
                                                                             {"x0", "x0 estimate"},
                                                                             {"direction", "direction"},
                                                                             {"sigma", "sigma"},
                                                                             {"z", "z"},
                                                                             {"next", "next x"}}};

}  // namespace ddim
