#pragma once

#include <array>
#include <cstdint>

// A 3 x 3 convolution by Winograd's minimal filtering: a tile of the input and the weights are each transformed,
// multiplied position by position, and transformed back into a tile of the output.
namespace ddim::cpu {

enum class Scheme {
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

constexpr TileSides sides_of(Scheme scheme) {
  return scheme == Scheme::kFour  ? TileSides{6, 4, 6, 4}
         : scheme == Scheme::kTwo ? TileSides{4, 2, 4, 2}
                                  : TileSides{4, 2, 5, 4};
}

/// Transformed tiles, with room for whole vectors of channels.
struct Tiles {
  float* data;
  int64_t tile_stride;
  int64_t position_stride;
};

/// Neighbouring tiles of padded rows. Up to a vector beyond each row is read.
struct InputTiles {
  std::array<const float*, 6> rows;
  int64_t channels;
  int64_t count;
};

/// Where neighbouring tiles go, and what is added on the way.
struct OutputTiles {
  float* pixels;
  /// Null, or laid out as the pixels are.
  const float* residual;
  const float* bias;
  int64_t row_stride;
  int64_t channels;
  /// Of the part of the tiles that lies within the map.
  int64_t height;
  int64_t width;
};

void transform_input(Scheme scheme, const InputTiles& from, const Tiles& to);
void transform_output(Scheme scheme, const Tiles& from, const OutputTiles& to);
/// From 9 taps to the scheme's positions, each a run of `count` floats that fills whole vectors.
void transform_weights(Scheme scheme, const float* taps, int64_t count, float* positions, int64_t position_stride);

}  // namespace ddim::cpu
