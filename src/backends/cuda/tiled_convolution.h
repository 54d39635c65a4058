#pragma once

#include "backends/cuda/map_passes.h"
#include "graph/graph.h"

namespace ddim::cuda {

/// A convolution in ddim's own kernel, with its weights on the device. The kernel knows only taps within one pixel of
/// an output. So a stride of 2 makes four sources of a map, with its even and odd rows and columns.
class TiledConvolution {
 public:
  /// Whether the kernel can run it on so many maps of that height and width, beside the shortcut's.
  static bool can_run(const graph::Convolve& convolve, size_t parts, std::array<int64_t, 2> size);

  /// `channels` has those of each part, and then of each of the shortcut's.
  TiledConvolution(const graph::Convolve& convolve, const graph::Shape& channels, at::Device device,
                   at::ScalarType type);

  /// Takes maps that are `is_wide`, in the order of `channels`, and for the parts what `group_scales` gave or nothing.
  /// `to` and the residual must have room for an even number of channels. Returns the moments, if they are asked for.
  at::Tensor operator()(std::span<const at::Tensor> maps, const at::Tensor& scales, const Ending& ending,
                        const at::Tensor& to, std::optional<TileShape> tile = {}) const;

 private:
  struct Source {
    size_t map;
    std::array<int64_t, 2> first_pixel;
    std::array<int64_t, 2> strides;
    unsigned taps;
    /// Among the parts' channels, or -1 for the shortcut's.
    int first_channel;
  };

  std::vector<Source> sources_;
  at::Tensor weights_;
  graph::Activation activation_;
  int multiprocessors_;
};

}  // namespace ddim::cuda
