#pragma once

#include "backends/cpu/layers/source.h"

namespace ddim::cpu {

struct Convolution {
  Source source;
  bool upsample;
  bool depthwise;
  graph::Window window;
  Array bias;
  /// Dense, as the result is.
  std::optional<Map> residual;
  float residual_gain;
  Map result;
  /// Whether int16 products may be used where they are faster.
  bool fast;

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
