#pragma once

#include "graph/graph.h"

namespace ddim::cuda {

/// How a convolution is run.
enum class Method {
  /// Between `prepare` and `finish`.
  kLibTorch,
  /// In the tiled kernel, after `prepare`.
  kPreparedTiles,
  /// In the tiled kernel alone.
  kTiles
};

Method method_for(const graph::Graph& graph, const graph::Node& node, at::Device device, at::ScalarType storage);

/// Whether a `Prepare` or a `Convolve` only joins its parts.
bool is_plain(const graph::Node& node);

}  // namespace ddim::cuda
