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

/// Those that every back end wants.
constexpr std::array kNeutralPasses{share_repeats,         recognise,   merge_views,         recognise_activations,
                                    recognise_pixel_norms, merge_views, recognise_attention, merge_views};

inline void simplify(Graph& graph) {
  for (const auto pass : kNeutralPasses) pass(graph);
}

}  // namespace ddim::graph
