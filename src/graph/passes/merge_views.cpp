#include "graph/passes/passes.h"

namespace ddim::graph {

void merge_views(Graph& graph) {
  for (Value value = 0; value < graph.size(); ++value) {
    Node& node = graph[value];
    while (node.as<View>() != nullptr && graph[node.inputs[0]].as<View>() != nullptr) {
      const Node& inner = graph[node.inputs[0]];
      const std::optional<Layout> merged = compose(inner.as<View>()->layout, node.as<View>()->layout);
      if (!merged) break;
      node.op = View{*merged};
      node.inputs = inner.inputs;
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
