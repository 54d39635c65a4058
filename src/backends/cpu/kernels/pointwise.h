#pragma once

#include <cstdint>
#include <span>

#include "graph/parameters.h"

// No result may overlap an operand.
namespace ddim::cpu {

/// `rows` runs of `length` floats, such as the channels of some pixels.
struct Block {
  int64_t rows;
  int64_t length;
};

template <class Float>
struct Strided {
  Float* data;
  /// From one row to the next.
  int64_t stride;
};
using From = Strided<const float>;
using To = Strided<float>;

/// (x * row_scale + row_shift) * scale + shift. Either both pairs are null, or the rows' pair, or neither.
struct Scaling {
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* row_scale = nullptr;
  const float* row_shift = nullptr;
};
void scale_and_activate(Block block, From from, const Scaling& scaling, graph::Activation activation, To to);

/// What a convolution adds as it writes.
struct Ending {
  const float* bias;
  /// Null, or laid out as the result is.
  const float* residual;
  float residual_gain;
};
void add_bias(Block block, From from, const Ending& ending, To to);

/// The sum of the blocks that begin at `starts`, each times its own row of `weights`.
void weighted_sum(Block block, std::span<const float* const> starts, int64_t stride, const float* weights, To to);

/// An operand may repeat one value along each row.
struct Operand {
  From from;
  bool repeats;
};
void combine(Block block, graph::Operation operation, Operand left, Operand right, To to);

}  // namespace ddim::cpu
