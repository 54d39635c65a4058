#pragma once

#include "ddim/base/network.h"
#include "graph/graph.h"
#include "graph/stand_ins.h"

namespace ddim::graph {

struct Capture {
  Graph graph;
  at::Tensor answer;
  Footprints footprints;
};

/// Runs the network once and notes each operator that depends on an input; sizes, branches on sizes and constants
/// fold away. `rates` says how each input varies. Throws, with the reason, if another call might do something else.
///
/// With the footprints of an earlier capture, it gives the same graph with little arithmetic, and a meaningless answer.
Capture capture(const Network& network, const std::vector<at::Tensor>& inputs, std::span<const Varies> rates,
                const Footprints& known = {});

}  // namespace ddim::graph
