#pragma once

#include "graph/graph.h"

namespace ddim::graph {

/// The floating-point operations in a node, as it is written rather than as it is run. For a call it is an estimate.
double flops_of(const Graph& graph, const Node& node);

/// A short description, for profiles.
std::string describe(const Graph& graph, const Node& node);

}  // namespace ddim::graph
