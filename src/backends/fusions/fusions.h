#pragma once

#include <functional>

#include "graph/passes/passes.h"

// Passes that join operators into one, for a back end to choose from. They take a simplified graph.
namespace ddim::graph {

/// Moving blocks of pixels into the channels, and then a 1 x 1 convolution, is one strided convolution.
void fuse_unshuffles(Graph& graph);
/// A 1 x 1 convolution of tokens that are then laid out as a map is one of that map, and can take over what follows.
void fuse_reshapes(Graph& graph);
/// Arithmetic, activations and joins on tokens or volumes are done on the maps that those are views of. The views
/// between two layers then cancel in `merge_views`, and the passes below see what is left.
void fuse_through_views(Graph& graph);
/// A convolution takes over the bias, scale and residual that follow it.
void fuse_writes(Graph& graph);
/// A convolution, or a norm, takes over the joining, scaling, activation, upsampling and padding around it.
void fuse_reads(Graph& graph);

/// The passes above, which every back end's convolutions can run.
inline void fuse_convolutions(Graph& graph) {
  for (const auto pass : {fuse_unshuffles, fuse_reshapes, merge_views, fuse_through_views, merge_views, fuse_writes,
                          fuse_reads, merge_views})
    pass(graph);
}

// These come after those.

/// A convolution takes over a 1 x 1 convolution that is added to it, where the back end can run the two as one.
void fuse_shortcuts(Graph& graph, const std::function<bool(const Node&)>& can_run);
/// 1 x 1 convolutions that read the same, such as an attention's three projections, become one.
void fuse_siblings(Graph& graph);

}  // namespace ddim::graph
