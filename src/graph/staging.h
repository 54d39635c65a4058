#pragma once

#include "graph/graph.h"

namespace ddim::graph {

/// Work that is done ahead of the calls, and kept for all those that share its inputs.
struct Prelude {
  /// A simplified graph of its own, in which all that varies does so by image.
  Graph graph;
  /// For each of its outputs, the value of the whole graph that it gives.
  std::vector<Value> values;
};

/// What the work on an image reads of the values that vary at this rate: by step, or by request.
Prelude prelude_of(const Graph& graph, Varies rate);

}  // namespace ddim::graph
