#pragma once

#include "cpu/layers/source.h"

namespace ddim::cpu {

struct Convolution {
  Source source;
  bool upsample;
  graph::Window window;
  Array bias;
  /// Dense, as the result is.
  std::optional<Map> residual;
  Map result;
  /// Whether int16 products may be used where they are faster.
  bool fast;
};

struct ConvolutionLayer {
  Layer run;
  /// Must be called before the layer runs, with weights laid out outputs x inputs x height x width.
  std::function<void(const float* weights, Pages& scratch)> pack;
  const char* method;
  /// What it needs of `Pass::shared`.
  int64_t shared_floats = 0;
};

/// Chooses the algorithm by the layer's shape. The packed weights are taken from the pool.
ConvolutionLayer convolution_layer(const Convolution& convolution, Pool& pool);

}  // namespace ddim::cpu
