#pragma once

#include <array>
#include <span>
#include <vector>

namespace ddim {

constexpr int kMaxTrainSteps = 1'000'000;

/// The names mean what they do in diffusers.
enum class BetaCurve { kLinear, kScaledLinear, kCosine, kSigmoid };
constexpr auto names(BetaCurve) { return std::array{"linear", "scaled-linear", "cosine", "sigmoid"}; }

/// The cosine curve has no use for `start` and `end`.
std::vector<double> make_betas(BetaCurve curve, int train_steps, double start = 1e-4, double end = 0.02);

/// How much signal is left at each training timestep.
class NoiseSchedule {
 public:
  /// Alpha-bar must lie in [0, 1] and never rise.
  explicit NoiseSchedule(std::vector<double> alpha_bars);
  static NoiseSchedule from_betas(std::span<const double> betas);

  /// Rescaled so that the last timestep is pure noise (Lin et al. 2023, algorithm 1).
  NoiseSchedule with_zero_terminal_snr() const;

  int train_steps() const { return static_cast<int>(alpha_bars_.size()); }
  double alpha_bar(int timestep) const { return alpha_bars_.at(timestep); }

 private:
  std::vector<double> alpha_bars_;
};

}  // namespace ddim
