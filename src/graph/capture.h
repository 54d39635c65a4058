#pragma once

#include "ddim/base/network.h"
#include "graph/graph.h"

namespace ddim::graph {

struct Capture {
  Graph graph;
  at::Tensor answer;
};

/// Runs the network once and notes each operator that depends on an input; sizes, branches on sizes and constants
/// fold away. `rates` says how each input varies. Throws, with the reason, if another call might do something else.
Capture capture(const Network& network, const std::vector<at::Tensor>& inputs, std::span<const Varies> rates);

}  // namespace ddim::graph
