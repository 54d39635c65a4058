#include "ddim/sampling/timesteps.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <ranges>

#include "ddim/base/error.h"

namespace ddim {
namespace {

// Half to even, as NumPy rounds.
int64_t rounded_ratio(int64_t numerator, int64_t denominator) {
  return std::llrint(static_cast<double>(numerator) / static_cast<double>(denominator));
}

// The timestep whose log signal-to-noise ratio is nearest to `along` of the way from the cleanest to the noisiest.
int64_t along_log_snr(const NoiseSchedule& schedule, double along) {
  const auto log_snr = [&](int t) { return std::log(schedule.alpha_bar(t) / (1 - schedule.alpha_bar(t))); };
  const auto first_where = [&](auto condition) {
    const auto all = std::views::iota(0, schedule.train_steps());
    return static_cast<int>(std::ranges::partition_point(all, std::not_fn(condition)) - all.begin());
  };
  // The ratio is infinite where alpha-bar is 1 or 0.
  const int cleanest = first_where([&](int t) { return schedule.alpha_bar(t) < 1; });
  const int noisiest = first_where([&](int t) { return schedule.alpha_bar(t) == 0; }) - 1;
  if (along == 1 || cleanest >= noisiest) return schedule.train_steps() - 1;
  const double target = std::lerp(log_snr(cleanest), log_snr(noisiest), along);
  const int above = std::clamp(first_where([&](int t) { return log_snr(t) <= target; }), cleanest + 1, noisiest);
  return log_snr(above - 1) - target < target - log_snr(above) ? above - 1 : above;
}

// The i-th cleanest timestep, before repeats are moved apart.
int64_t ideal_timestep(const NoiseSchedule& schedule, int64_t i, int64_t steps, Spacing spacing) {
  const int64_t total = schedule.train_steps();
  // A single step starts from the noisy end.
  const int64_t place = steps == 1 ? 1 : i;
  const int64_t gaps = std::max<int64_t>(steps - 1, 1);
  switch (spacing) {
    case Spacing::kTrailing:
      return rounded_ratio((i + 1) * total, steps) - 1;
    case Spacing::kLeading:
      return i * total / steps;
    case Spacing::kLinspace:
      return rounded_ratio(place * (total - 1), gaps);
    case Spacing::kQuadratic:  // Up to 0.8 T, as in the DDIM paper's code.
      return 4 * total * place * place / (5 * gaps * gaps);
    case Spacing::kLogSnr:
      return along_log_snr(schedule, static_cast<double>(place) / static_cast<double>(gaps));
  }
  throw Error("unknown spacing");
}

}  // namespace

std::vector<int> spaced_timesteps(const NoiseSchedule& schedule, int steps, Spacing spacing) {
  const int total = schedule.train_steps();
  if (steps < 1 || steps > total) {
    throw UsageError("`steps` {} is outside the model's {} timesteps; use 1 to {}", steps, total, total);
  }
  std::vector<int> timesteps(steps);
  int previous = -1;
  for (int i = 0; i < steps; ++i) {
    // Above the one before, and low enough to leave room for those to come.
    previous =
        std::clamp(static_cast<int>(ideal_timestep(schedule, i, steps, spacing)), previous + 1, total - steps + i);
    timesteps[steps - 1 - i] = previous;
  }
  return timesteps;
}

std::vector<int> chosen_timesteps(const NoiseSchedule& schedule, std::vector<int> timesteps) {
  if (timesteps.empty()) throw UsageError("`timesteps` is empty; give at least one");
  for (const int t : timesteps) {
    if (t < 0 || t >= schedule.train_steps()) {
      throw UsageError("`timesteps` has {}, which the model lacks; use 0 to {}", t, schedule.train_steps() - 1);
    }
  }
  std::ranges::sort(timesteps, std::greater{});
  if (const auto repeat = std::ranges::adjacent_find(timesteps); repeat != timesteps.end()) {
    throw UsageError("`timesteps` repeats {}; give each timestep once", *repeat);
  }
  return timesteps;
}

}  // namespace ddim
