#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ddim::graph {
namespace {

// The activation that x * gate is, if any.
std::optional<Activation::Kind> gated_by(const Graph& graph, Value x, const Node& gate) {
  if (is_activation(gate, Activation::Kind::kSigmoid) && gate.inputs[0] == x) return Activation::Kind::kSilu;
  if (!is_activation(gate, Activation::Kind::kTanh)) return std::nullopt;
  const Node& inner = graph[gate.inputs[0]];
  if (is_call(inner, "softplus") && inner.inputs[0] == x && Arguments(inner).number("beta") == 1 &&
      Arguments(inner).number("threshold") >= 20) {
    return Activation::Kind::kMish;
  }
  return std::nullopt;
}

}  // namespace

void recognise_activations(Graph& graph) {
  for (Value value = 0; value < graph.size(); ++value) {
    Node& node = graph[value];
    for (int side = 0; side < 2 && is_operation(node, Operation::kMultiply); ++side) {
      const Value x = node.inputs[side];
      if (const auto kind = gated_by(graph, x, graph[node.inputs[1 - side]])) {
        node.op = Activate{{*kind}};
        node.inputs = {x};
      }
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
