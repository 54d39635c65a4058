#pragma once

#include <functional>

#include "graph/graph.h"

// Passes that join operators into one, for a back end to choose from. They take a simplified graph.
namespace ddim::graph {

/// Moving blocks of pixels into the channels, and then a 1 x 1 convolution, is one strided convolution.
void fuse_unshuffles(Graph& graph);
/// Lets a linear layer reach past a reshape of its result. One of tokens that become a map is a 1 x 1 convolution of
/// that map, and one of a vector takes over a constant that is added to it.
void fuse_reshapes(Graph& graph);
/// A convolution takes over the bias, scale and residual that follow it.
void fuse_writes(Graph& graph);
/// A convolution, or a norm, takes over the joining, scaling, activation, upsampling and padding around it.
void fuse_reads(Graph& graph);

// These come after `fuse_reads`.

/// A convolution takes over a 1 x 1 convolution that is added to it, where the back end can run the two as one.
void fuse_shortcuts(Graph& graph, const std::function<bool(const Node&)>& can_run);
/// 1 x 1 convolutions that read the same, such as an attention's three projections, become one.
void fuse_siblings(Graph& graph);

}  // namespace ddim::graph
