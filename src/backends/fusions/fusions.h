#pragma once

#include "graph/graph.h"

// Passes that join operators into one, for a back end to choose from. They take a simplified graph.
namespace ddim::graph {

/// Moving blocks of pixels into the channels, and then a 1 x 1 convolution, is one strided convolution.
void fuse_unshuffles(Graph& graph);
/// A convolution takes over the bias, scale and residual that follow it.
void fuse_writes(Graph& graph);
/// A convolution, or a norm, takes over the joining, scaling, activation, upsampling and padding around it.
void fuse_reads(Graph& graph);

}  // namespace ddim::graph
