#pragma once

#include "backends/cpu/layers/source.h"

namespace ddim::cpu {

struct Convolution {
  Source source;
  bool upsample;
  bool depthwise;
  graph::Window window;
  int64_t slices;
  graph::Sweep depth;
  Array bias;
  /// Dense, as the result is.
  std::optional<Map> residual;
  float residual_gain;
  Map result;
  /// Whether int16 products may be used where they are faster.
  bool fast;

  /// What each tap of the window reads.
  int64_t inputs() const { return depth.taps * source.channels(); }
  /// A plane is a slice of the result. Planes are numbered through the images.
  int64_t planes_per_image() const { return depth.steps_over(slices); }
  int64_t plane_height() const { return result.height / planes_per_image(); }
  bool is_pointwise() const { return window == graph::Window{} && depth == graph::Sweep{}; }

  /// From this pixel and channel of the result on.
  Ending ending(const Frame& frame, int64_t pixel, int64_t channel) const {
    return {bias.in(frame) + channel, residual ? residual->pixel(frame, pixel) + channel : nullptr, residual_gain};
  }
};

struct ConvolutionLayer {
  Layer run;
  /// Must be called before the layer runs, with weights laid out outputs x inputs x height x width.
  std::function<void(const float* weights, Pages& scratch)> pack;
  const char* method;
  /// What it needs of `Turn::shared`.
  int64_t shared_floats = 0;
  Phases phases{};
};

/// Chooses the algorithm by the layer's shape. The packed weights are taken from the pool.
ConvolutionLayer convolution_layer(const Convolution& convolution, Pool& pool);

}  // namespace ddim::cpu
