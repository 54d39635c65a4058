#pragma once

#include <map>
#include <set>

#include "backends/cuda/convolution.h"
#include "backends/cuda/tiled_convolution.h"

namespace ddim::cuda {

/// Batches of a graph's values.
using Values = std::map<graph::Value, at::Tensor>;

/// The nodes of a fused graph that vary by image, with their constants on a device. It plans no memory and is slow to
/// start them, since what it starts is recorded once and replayed.
class Routine {
 public:
  /// Maps are stored as `storage`. All that ATen computes by itself stays in float32.
  Routine(graph::Graph graph, at::Device device, at::ScalarType storage);

  const graph::Graph& graph() const { return graph_; }

  bool reads(int input) const { return read_inputs_.contains(input); }

  /// Starts the work on a batch of inputs, and returns the outputs. `given` has the values of the preludes. `started`
  /// hears of each node.
  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs, Values given, int64_t images,
                              const std::function<void(graph::Value)>& started = {}) const;

 private:
  class Run;

  struct Tiled {
    TiledConvolution convolution;
    /// Otherwise `prepare` makes its one part.
    bool reads_parts;
  };

  void add_convolution(graph::Value value, at::Device device);

  graph::Graph graph_;
  at::ScalarType storage_;
  std::set<int> read_inputs_;
  Values constants_;
  std::map<graph::Value, Convolution> convolutions_;
  std::map<graph::Value, Tiled> tiled_;
  std::vector<bool> is_normalised_by_groups_;
};

}  // namespace ddim::cuda
