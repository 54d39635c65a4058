#pragma once

#include <array>
#include <cstdint>

#include "graph/parameters.h"

// What each kernel is told. Every pointer is to the device's memory, and every stride counts values.
namespace ddim::cuda {

/// How maps are stored. Kernels compute in float32 whichever it is.
enum class Storage { kFloat32, kFloat16, kBfloat16 };

/// The channels that a thread takes at once, where every map allows it. In 16 bits they fill one 16-byte access.
constexpr int kWide = 8;
constexpr int kBlockThreads = 256;
constexpr int kMaxParts = 4;

/// A batch of images whose pixels follow each other evenly, each with its channels side by side.
struct Map {
  void* data = nullptr;
  int64_t image_stride = 0;
  int64_t pixel_stride = 0;
  int channels = 0;
};

/// A float for each image and channel, or null.
struct ChannelValues {
  const float* data = nullptr;
  int64_t image_stride = 0;
};

/// Of one channel, over some of an image's pixels: a slice.
struct Moments {
  float count;
  float mean;
  /// The sum of squared distances from the mean.
  float squares;
};

/// A block takes a slice of one image's pixels and a chunk of its channels. Its threads stand in `columns`, each of
/// which has the same few channels of every pixel.
struct Tiling {
  int images;
  int pixels;
  int slices;
  int chunks;
  int columns;
};

/// Adds the bias and the residual to what a convolution gave, and takes the moments of the result.
struct Finish {
  Tiling tiling;
  Map from;
  /// If not zero, the result is this wide, and `from` holds its four phases side by side: see `Convolution`.
  int upsampled_width = 0;
  ChannelValues bias{};
  Map residual{};
  float residual_gain = 1;
  /// It may be `from`. Without data, nothing is written.
  Map to{};
  /// For each image, slice and channel, or null.
  Moments* moments = nullptr;
};

/// Turns the moments of joined maps into a scale and a shift for each image and channel, which normalise each group
/// and then apply the given scale and shift.
struct GroupScales {
  struct Part {
    const Moments* moments = nullptr;
    int slices = 0;
    int channels = 0;
  };
  std::array<Part, kMaxParts> parts{};
  int images;
  /// How many threads take a group: a power of two, up to a block's.
  int lanes;
  int channels;
  int groups;
  float eps;
  ChannelValues scale;
  ChannelValues shift;
  float* scales;
  float* shifts;
};

/// For each pixel of joined maps: what its norm takes off, and what it then multiplies by.
struct PixelScales {
  std::array<Map, kMaxParts> parts{};
  int images;
  int pixels;
  int channels;
  graph::Norm norm;
  float* pairs;
};

/// Joins, normalises, scales, shifts and activates. The result has padding around the pixels, and zeros after the
/// channels.
struct Prepare {
  Tiling tiling;
  std::array<Map, kMaxParts> parts{};
  /// From `PixelScales`, or null.
  const float* pixel_scales = nullptr;
  ChannelValues scale{};
  ChannelValues shift{};
  graph::Activation activation{};
  int height;
  int width;
  graph::Window padding{};
  int padded_width;
  Map to;
};

}  // namespace ddim::cuda
