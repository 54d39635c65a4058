#pragma once

#include "graph/graph.h"

namespace ddim::graph {

/// The convolutions of each image, starting with the one that would lose most if its inputs and weights were rounded
/// to a fixed number of digits of their norms. Each of `examples` is a set of the graph's inputs.
std::vector<Value> convolutions_by_sensitivity(const Graph& graph, std::span<const std::vector<at::Tensor>> examples);

}  // namespace ddim::graph
