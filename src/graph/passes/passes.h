#pragma once

#include "graph/graph.h"

// Each pass takes a tidy graph, makes one kind of rewrite that keeps its meaning, and leaves it tidy.
namespace ddim::graph {

/// Computes a repeated call once.
void share_repeats(Graph& graph);
/// Turns calls into the graph's own operators.
void recognise(Graph& graph);
/// Makes a view of a view one view.
void merge_views(Graph& graph);
/// x * sigmoid(x) becomes SiLU, and x * tanh(softplus(x)) Mish.
void recognise_activations(Graph& graph);
/// A norm over each pixel's channels that is written out as means, squares and roots becomes one operator.
void recognise_pixel_norms(Graph& graph);
/// A product, a softmax and another product become attention.
void recognise_attention(Graph& graph);
/// Moving blocks of pixels into the channels, and then a 1 x 1 convolution, is one strided convolution.
void fuse_unshuffles(Graph& graph);
/// A convolution takes over the bias, scale and residual that follow it.
void fuse_writes(Graph& graph);
/// A convolution, or a norm, takes over the joining, scaling, activation, upsampling and padding around it.
void fuse_reads(Graph& graph);

constexpr std::array kPasses{share_repeats,         recognise,   merge_views,         recognise_activations,
                             recognise_pixel_norms, merge_views, recognise_attention, merge_views,
                             fuse_unshuffles,       fuse_writes, fuse_reads,          merge_views};

inline void optimise(Graph& graph) {
  for (const auto pass : kPasses) pass(graph);
}

}  // namespace ddim::graph
