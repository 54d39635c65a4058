#include <map>

#include "graph/passes/passes.h"

namespace ddim::graph {
namespace {

bool same_argument(const c10::IValue& a, const c10::IValue& b) {
  if (a.isList() && b.isList()) return std::ranges::equal(a.toListRef(), b.toListRef(), same_argument);
  // The tensors are among a node's inputs; what is left in the arguments is undefined.
  return a.tagKind() == b.tagKind() && (a.isTensor() || a == b);
}

bool same_call(const Call& a, const Call& b) {
  return a.op == b.op && a.result == b.result && a.slots == b.slots &&
         std::ranges::equal(a.arguments, b.arguments, same_argument);
}

}  // namespace

void share_repeats(Graph& graph) {
  std::map<std::vector<Value>, std::vector<Value>> calls_on;
  std::vector<Value> first_of(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    first_of[value] = value;
    Node& node = graph[value];
    const Call* call = node.as<Call>();
    if (call == nullptr) continue;
    for (Value& input : node.inputs) input = first_of[input];
    std::vector<Value>& earlier = calls_on[node.inputs];
    const auto twin =
        std::ranges::find_if(earlier, [&](Value other) { return same_call(*graph[other].as<Call>(), *call); });
    if (twin == earlier.end()) {
      earlier.push_back(value);
    } else {
      graph.replace(value, first_of[value] = *twin);
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
