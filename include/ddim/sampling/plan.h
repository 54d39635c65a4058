#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ddim/sampling/schedule.h"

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

/// A weighted value that a step has seen: the x that it was given, or its estimate of x0.
struct Term {
  enum class Of { kState, kClampedX0, kRawX0 };
  Of of;
  /// This step or an earlier one.
  size_t step;
  double weight;
};

/// One network call, after which x is the sum of the terms and noise * z.
struct Step {
  int timestep = 0;
  double alpha_bar = 0;
  std::vector<Term> terms{};
  double noise = 0;
  /// When set, z is also scaled by the deviation that the network gives.
  std::optional<VarianceBounds> learned{};
  /// Whether the sum is clamped as an x0 is.
  bool clamps = false;
  /// If not zero, the step refines a guess. An image skips the rest of a run of such steps once one moves it by less
  /// than this, as a root mean square, or once they stop helping.
  double tolerance = 0;

  /// Adds to the weight of a term that is there already.
  void add(Term::Of of, size_t step, double weight);
};

using Plan = std::vector<Step>;

struct PlanOptions {
  double eta = 0;
  Clip clip = Clip::kRederive;
  Variance variance = Variance::kPosterior;
  double final_alpha_bar = 1;
};

// Each sampler takes falling timesteps.

/// Eta 1 is DDPM.
Plan ddim_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options = {});

/// DPM-Solver++ 2M, of Lu et al. 2022. An eta above 0 gives its stochastic form.
Plan dpm_solver_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options = {});

/// UniPC of order 2 with B(h) = e^h - 1, of Zhao et al. 2023.
Plan unipc_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, const PlanOptions& options = {});

/// Undoes the eta 0 `ddim_plan` of the same arguments, with 1 + `refinements` calls for each of its steps. With a
/// `tolerance`, on the scale of the samples, it makes only as many of those as an image needs to converge.
Plan inversion_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, int refinements,
                    const PlanOptions& options = {}, double tolerance = 0);

/// `ddim_plan`, going back `repeats` times over each step, so that what is repainted comes to fit what is kept. After
/// RePaint, of Lugmayr et al. 2022.
Plan resampling_plan(const NoiseSchedule& schedule, std::span<const int> timesteps, int repeats,
                     const PlanOptions& options = {});

/// A row has the weight of the start noise, and then those of every x0 so far.
Plan fitted_plan(const NoiseSchedule& schedule, std::span<const int> timesteps,
                 std::span<const std::vector<double>> weights, Clip clip);

}  // namespace ddim
