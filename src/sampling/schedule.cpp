#include "ddim/sampling/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ddim/base/error.h"

namespace ddim {
namespace {

// Nichol and Dhariwal 2021, eq. 17.
double cosine_alpha_bar(double progress) {
  return std::pow(std::cos(std::numbers::pi / 2 * (progress + 0.008) / 1.008), 2);
}

void check_length(int64_t train_steps) {
  if (train_steps < 1 || train_steps > kMaxTrainSteps) {
    throw Error("a schedule needs 1 to {} timesteps, not {}", kMaxTrainSteps, train_steps);
  }
}

}  // namespace

std::vector<double> make_betas(BetaCurve curve, int train_steps, double start, double end) {
  check_length(train_steps);
  std::vector<double> betas(train_steps);
  for (int t = 0; t < train_steps; ++t) {
    const double along = static_cast<double>(t) / std::max(train_steps - 1, 1);
    switch (curve) {
      case BetaCurve::kLinear:
        betas[t] = std::lerp(start, end, along);
        break;
      case BetaCurve::kScaledLinear:
        betas[t] = std::pow(std::lerp(std::sqrt(start), std::sqrt(end), along), 2);
        break;
      case BetaCurve::kCosine:
        betas[t] = std::min(
            1 - cosine_alpha_bar((t + 1.0) / train_steps) / cosine_alpha_bar(static_cast<double>(t) / train_steps),
            0.999);
        break;
      case BetaCurve::kSigmoid:
        betas[t] = std::lerp(start, end, 1 / (1 + std::exp(6 - 12 * along)));
        break;
    }
  }
  return betas;
}

NoiseSchedule::NoiseSchedule(std::vector<double> alpha_bars) : alpha_bars_(std::move(alpha_bars)) {
  check_length(std::ssize(alpha_bars_));
  double previous = 1;
  for (const double alpha_bar : alpha_bars_) {
    if (!(alpha_bar >= 0 && alpha_bar <= previous)) {
      throw Error("alpha-bar must fall from 1 towards 0, but {} follows {}", alpha_bar, previous);
    }
    previous = alpha_bar;
  }
}

NoiseSchedule NoiseSchedule::from_betas(std::span<const double> betas) {
  std::vector<double> alpha_bars;
  double product = 1;
  for (const double beta : betas) {
    if (!(beta >= 0 && beta <= 1)) throw Error("beta {} is {}; betas lie between 0 and 1", alpha_bars.size(), beta);
    alpha_bars.push_back(product *= 1 - beta);
  }
  return NoiseSchedule(std::move(alpha_bars));
}

NoiseSchedule NoiseSchedule::with_zero_terminal_snr() const {
  const double first = std::sqrt(alpha_bars_.front());
  const double last = std::sqrt(alpha_bars_.back());
  if (first == last) throw Error("zero terminal SNR needs a schedule whose alpha-bar falls");
  std::vector<double> rescaled;
  rescaled.reserve(alpha_bars_.size());
  for (const double alpha_bar : alpha_bars_) {
    rescaled.push_back(std::pow((std::sqrt(alpha_bar) - last) / (first - last) * first, 2));
  }
  return NoiseSchedule(std::move(rescaled));
}

}  // namespace ddim
