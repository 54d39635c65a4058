#pragma once

#include "backends/cuda/map_passes.h"
#include "graph/graph.h"

namespace ddim::cuda {

/// One of LibTorch's convolutions, with its weights on the device. It leaves the bias to `finish`.
///
/// After a x2 upsample, a 3 x 3 filter meets only 2 x 2 different pixels. So each of the four phases of the result
/// gets a 2 x 2 filter of its own, on the map as it was, and their results lie side by side in the channels.
class Convolution {
 public:
  Convolution(const graph::Convolve& convolve, at::Device device, at::ScalarType type);

  /// The map must have so many, with zeros after its own. Tensor cores need multiples of 8.
  int64_t input_channels() const { return input_channels_; }
  /// What the map must have around it already, since LibTorch pads both sides alike.
  const graph::Window& padding() const { return padding_; }

  /// Takes a contiguous map. The result may have further channels, of zeros.
  at::Tensor operator()(const at::Tensor& map) const;

 private:
  at::Tensor weight_;
  graph::Window window_;
  graph::Window padding_{};
  int64_t input_channels_;
  int64_t groups_ = 1;
};

}  // namespace ddim::cuda
