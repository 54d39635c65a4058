#pragma once

#include <limits>

#include "ddim/sampling/training.h"

namespace ddim {

constexpr int64_t kMaxClasses = 1'000'000;

/// What a user supplies or overrides of how a model was trained.
struct TrainingOverrides {
  std::optional<std::vector<int64_t>> shape{};
  std::optional<int> train_steps{};
  /// A curve's name or an `.npy` file of betas.
  std::optional<std::string> schedule{};
  std::optional<double> beta_start{};
  std::optional<double> beta_end{};
  std::optional<bool> zero_terminal_snr{};
  std::optional<Prediction> prediction{};
  std::optional<TimestepInput> timestep_input{};
  std::optional<Range> range{};
  std::optional<int64_t> classes{};
  std::optional<int64_t> null_class{};
};

/// Calls `visit(name, field, what it sets, description, bounds)` for each. Applying them, records and flags all go by
/// this list.
template <class Visit>
void for_each_override(const Visit& visit) {
  using Own = TrainingOverrides;
  constexpr Range kAny{0, std::numeric_limits<double>::infinity()};
  visit("shape", &Own::shape, &Training::shape, "One sample's shape, such as 1x28x28", Range{1, 1 << 26});
  visit("train_steps", &Own::train_steps, &Training::train_steps, "The number of training timesteps, T",
        Range{1, kMaxTrainSteps});
  visit("schedule", &Own::schedule, &Training::curve, "linear, scaled-linear, cosine, sigmoid, or an .npy of betas",
        kAny);
  visit("beta_start", &Own::beta_start, &Training::beta_start, "The first beta [0.0001]", Range{0, 1});
  visit("beta_end", &Own::beta_end, &Training::beta_end, "The last beta [0.02]", Range{0, 1});
  visit("zero_terminal_snr", &Own::zero_terminal_snr, &Training::zero_terminal_snr,
        "The schedule was rescaled to end in pure noise", kAny);
  visit("prediction", &Own::prediction, &Training::prediction, "What the network answers [eps]", kAny);
  visit("timestep_input", &Own::timestep_input, &Training::timestep_input, "How it takes t [int64]", kAny);
  visit("range", &Own::range, &Training::range, "The range of the training data [-1,1]", kAny);
  visit("classes", &Own::classes, &Training::classes, "How many classes it has", Range{0, kMaxClasses});
  visit("null_class", &Own::null_class, &Training::null_class, "The label that means \"no class\"",
        Range{0, kMaxClasses});
}

}  // namespace ddim
