#include "backends/fusions/fusions.h"
#include "graph/builder.h"

namespace ddim::graph {

void fuse_reshapes(Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  Builder build(graph);
  for (Value value = 0; value < std::ssize(uses); ++value) {
    const Node& reshape = graph[value];
    const View* view = reshape.as<View>();
    if (view == nullptr || reshape.shape.size() != 4 || !is_map(reshape.shape) || !view->layout.is_contiguous())
      continue;
    Node moved = graph[reshape.inputs[0]];
    const auto* convolve = moved.as<Convolve>();
    if (convolve == nullptr || !convolve->is_pointwise() || uses[reshape.inputs[0]] != 1 ||
        moved.shape[1] != reshape.shape[1] || element_count(moved.shape) != element_count(reshape.shape))
      continue;
    Value& input = moved.inputs[kFirstPart];
    input = build.reshape(input, {1, build.shape(input)[1], reshape.shape[2], reshape.shape[3]});
    moved.shape = reshape.shape;
    graph[value] = std::move(moved);
  }
  graph.tidy();
}

}  // namespace ddim::graph
