#pragma once

#include "backends/cuda/map_passes.h"
#include "graph/graph.h"

namespace ddim::cuda {

/// The four filters of a convolution after a x2 upsample, one after another: see `Convolution`.
at::Tensor phases_of(const at::Tensor& weight);

/// One of LibTorch's convolutions or products, with its weights on the device.
///
/// After a x2 upsample, a 3 x 3 filter meets only 2 x 2 different pixels. So each of the four phases of the result
/// gets a 2 x 2 filter of its own, on the map as it was, and their results lie side by side in the channels.
class Convolution {
 public:
  /// A product adds a `bias` that is the same for every image. Otherwise that is left to `finish`.
  Convolution(const graph::Convolve& convolve, at::Device device, at::ScalarType type, const at::Tensor& bias = {});

  bool adds_bias() const { return bias_.defined(); }
  bool gives_phases() const { return upsample_ && weight_.dim() == 4; }

  /// The map must have so many, with zeros after its own. Tensor cores need multiples of 8.
  int64_t input_channels() const { return input_channels_; }
  /// What the map must have around it already, since LibTorch pads both sides alike, and with zeros.
  const graph::Window& padding() const { return padding_; }

  /// Takes a contiguous map. The result may have further channels, of zeros.
  at::Tensor operator()(const at::Tensor& map) const;

 private:
  at::Tensor of_volume(const at::Tensor& map) const;

  at::Tensor weight_;
  at::Tensor bias_;
  graph::Window window_;
  graph::Window padding_{};
  int64_t input_channels_;
  int64_t groups_ = 1;
  int64_t slices_;
  graph::Sweep depth_;
  bool upsample_;
};

}  // namespace ddim::cuda
