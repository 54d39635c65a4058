#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ddim/base/range.h"
#include "ddim/sampling/schedule.h"

namespace ddim {

enum class Prediction { kEps, kX0, kV };
constexpr auto names(Prediction) { return std::array{"eps", "x0", "v"}; }

/// `kRescaled` is the float t * 1000 / T.
enum class TimestepInput { kInt64, kFloat, kRescaled };
constexpr auto names(TimestepInput) { return std::array{"int64", "float", "rescaled"}; }

/// What a network's second half of channels holds: a place between the two fixed variances, a variance, or its log.
enum class VarianceOutput { kRange, kValue, kLog };
constexpr auto names(VarianceOutput) { return std::array{"range", "value", "log"}; }

/// Imagen's dynamic thresholding: x0 is divided by this quantile of its magnitudes, held between 1 and `limit`.
struct Threshold {
  double quantile = 0.995;
  double limit = 1;
};

/// How noise was added in training.
struct Noising {
  int train_steps = 0;
  BetaCurve curve = BetaCurve::kLinear;
  double beta_start = 1e-4;
  double beta_end = 0.02;
  /// When not empty, these replace the curve.
  std::vector<double> betas{};
  bool zero_terminal_snr = false;

  NoiseSchedule schedule() const;
  bool uses_beta_ends() const { return betas.empty() && curve != BetaCurve::kCosine; }
};

/// How the network is called, and what it answers.
struct Convention {
  Prediction prediction = Prediction::kEps;
  TimestepInput timestep_input = TimestepInput::kInt64;
  VarianceOutput variance_output = VarianceOutput::kRange;
  /// Labels 0 to `classes` - 1 exist, apart from the null class. Zero if unknown or unconditional.
  int64_t classes = 0;
  std::vector<std::string> class_names{};
  std::optional<int64_t> null_class{};

  bool has_label(int64_t label) const { return label >= 0 && (classes == 0 || label < classes || label == null_class); }
};

/// What a model's samples are.
struct SampleSpace {
  std::vector<int64_t> shape{};
  Range range{};
  /// Whether samples are a decoder's input rather than pictures, whatever their shape.
  bool latent = false;
  /// Whether x0 is clamped by default. If the model does not say, pictures are and other samples are not.
  std::optional<bool> clip{};
  /// Where it is clamped, if not to `range`.
  std::optional<Range> clip_range{};
  std::optional<Threshold> threshold{};

  bool clips(bool makes_pixels) const { return clip.value_or(makes_pixels); }
};

/// How a model was trained: the contents of `ddim.json`. A function takes only the part that it needs.
struct Training : Noising, Convention, SampleSpace {
  explicit Training(Noising noising = {}, Convention convention = {}, SampleSpace samples = {})
      : Noising(std::move(noising)), Convention(std::move(convention)), SampleSpace(std::move(samples)) {}
};

}  // namespace ddim
