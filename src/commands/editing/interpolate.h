#pragma once

#include <array>
#include <variant>

#include "commands/editing/invert.h"

namespace ddim {

/// The start noise of one image of a seed.
struct SeedImage {
  uint32_t seed = 0;
  int64_t index = 0;
};

struct InterpolateOptions {
  /// Its inputs are not used.
  InvertOptions common{.output = {"outputs/interpolation.png"}};
  std::array<std::variant<SeedImage, std::filesystem::path>, 2> ends{};
  int64_t frames = 9;
};

struct Interpolation {
  Production production;
  /// Spent on the ends that are pictures.
  int64_t inversion_calls;
};

/// Samples along the arc between two latents, both ends included.
Interpolation interpolate(const InterpolateOptions& options, const Reporter& reporter);

}  // namespace ddim
