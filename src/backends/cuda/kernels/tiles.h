#pragma once

#include "backends/cuda/kernels/arguments.h"
#include "base/rounding.h"

// What the tiled convolution is told. It normalises and activates its input on the way to the tensor cores, and takes
// the next norm's moments on the way out, so that a layer reads each map once and writes one.
namespace ddim::cuda {

constexpr int kTileWidth = 8;
/// The output channels that one warp group sums.
constexpr int kBlockChannels = 64;
/// The bytes of each pixel's channels that are taken at once.
constexpr int kChunkBytes = 64;
/// The weights of one block of outputs, one chunk of inputs and one tap.
constexpr int kStepBytes = kBlockChannels * kChunkBytes;
constexpr int kMaxSources = 8;

/// A tap's bit is 3 * row + column, in the 3 x 3 pixels around an output.
constexpr unsigned kCentreTap = 1U << 4U;

/// The row of a step's weights that has a block's channel. The tensor cores give a thread the sums of rows that are 8
/// apart, and it should get neighbouring channels.
constexpr int row_of_channel(int channel) { return channel / 16 * 16 + channel % 2 * 8 + channel % 16 / 2; }

/// Where a row's 16-byte piece lies in it. Eight rows' pieces then fall in different banks of shared memory.
constexpr int swizzled(int row, int piece) { return piece ^ (row / 2 % 4); }

/// A tile is `kTileWidth` pixels wide. Its lines are the same rows of a few images, interleaved.
struct TileShape {
  /// One of `kTileLines`.
  int lines;
  /// 1, 2 or 4.
  int images;
  /// 2 if a multiprocessor's two warp groups take a block of outputs each from the same tile, and 1 if they take
  /// tiles in turn.
  int sharing;

  constexpr int rows() const { return lines / images; }
};
inline constexpr std::array kTileLines{32, 28, 16, 8};

struct ConvolveTiles {
  /// Maps whose products are summed. Beyond its edges each is zero.
  struct Source {
    Map map;
    int64_t row_stride = 0;
    int height = 0;
    int width = 0;
    unsigned taps = 0;
    /// Where its channels start in `scales` and `shifts`, or -1 if it is neither scaled nor activated.
    int first_scale = -1;
  };
  std::array<Source, kMaxSources> sources{};
  int source_count = 0;
  ChannelValues scales{};
  ChannelValues shifts{};
  graph::Activation activation{};
  /// A step's weights for each block of outputs, phase, source, chunk and tap, in that order.
  const void* weights = nullptr;

  int images = 0;
  /// Of the result, or of one of its phases.
  int height = 0;
  int width = 0;
  /// 4 if the result is twice as high and wide as the sources: see `Convolution`. Otherwise 1. The taps are then the
  /// top left phase's, and move with the phase.
  int phases = 1;
  ChannelValues bias{};
  Map residual{};
  float residual_gain = 1;
  /// After an odd number of channels it has room for one more.
  Map to{};
  /// For each image, slice and channel, or null.
  Moments* moments = nullptr;

  TileShape tile{};
  int multiprocessors = 0;

  constexpr int tiles_across() const { return divide_up(width, kTileWidth); }
  constexpr int tiles_down() const { return divide_up(height, tile.rows()); }
  constexpr int slices() const { return tiles_down() * tiles_across() * phases; }
  constexpr int blocks() const { return divide_up(to.channels, kBlockChannels) * phases; }
  /// What the multiprocessors share out: a tile with one block of outputs, or with two.
  constexpr int64_t items() const {
    return int64_t{divide_up(images, tile.images)} * tiles_down() * tiles_across() * (blocks() / tile.sharing);
  }
};

}  // namespace ddim::cuda
