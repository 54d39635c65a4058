#pragma once

#include <array>
#include <cstdint>

#include "backends/cpu/kernels/pointwise.h"

// A 3 x 3 convolution by Winograd's minimal filtering: a tile of the input and the weights are each transformed,
// multiplied position by position, and transformed back into a tile of the output.
namespace ddim::cpu {

enum class Scheme {
  /// F(5 x 5, 3 x 3): 49 products for 225, with twice the rounding error of the next.
  kFive,
  /// F(4 x 4, 3 x 3): 36 products for 144.
  kFour,
  /// F(2 x 2, 3 x 3): 16 products for 36, with weights less than half the size.
  kTwo,
  /// F(4 x 4, 3 x 3) of an input whose pixels are each repeated 2 x 2: 25 products.
  kUpsampled,
};

/// Along one side of a tile.
struct TileSides {
  int input;
  /// From one tile's input to the next.
  int step;
  int products;
  int output;
};

constexpr int kMaxTileSide = 7;

constexpr TileSides sides_of(Scheme scheme) {
  if (scheme == Scheme::kUpsampled) return {.input = 4, .step = 2, .products = 5, .output = 4};
  const int output = scheme == Scheme::kFive ? 5 : scheme == Scheme::kFour ? 4 : 2;
  return {.input = output + 2, .step = output, .products = output + 2, .output = output};
}

/// Transformed tiles, with room for whole vectors of channels.
struct Tiles {
  float* data;
  int64_t tile_stride;
  int64_t position_stride;
};

/// Neighbouring tiles of padded rows. Up to two vectors beyond each row are read.
struct InputTiles {
  std::array<const float*, kMaxTileSide> rows;
  int64_t channels;
  int64_t count;
  /// If set, each position is multiplied by its gain and written as the int16 words of a product.
  const float* gains = nullptr;
};

/// Where neighbouring tiles go, and what is added on the way.
struct OutputTiles {
  float* pixels;
  Ending ending;
  int64_t row_stride;
  int64_t channels;
  /// Of the part of the tiles that lies within the map.
  int64_t height;
  int64_t width;
};

/// How much the transform can enlarge a pixel's norm at a position.
float input_growth(Scheme scheme, int64_t position);
void transform_input(Scheme scheme, const InputTiles& from, const Tiles& to);
void transform_output(Scheme scheme, const Tiles& from, const OutputTiles& to);
/// From 9 taps to the scheme's positions, each a run of `count` floats that fills whole vectors.
void transform_weights(Scheme scheme, const float* taps, int64_t count, float* positions, int64_t position_stride);

}  // namespace ddim::cpu
