#include "graph/graph.h"

#include <algorithm>

namespace ddim::graph {

std::string Call::name() const {
  std::string name = op.operator_name().name;
  if (name.starts_with("aten::")) name.erase(0, name.rfind(':') + 1);
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  return name;
}

Value Graph::add(Node node) {
  for (const Value input : node.inputs) {
    if (input != kAbsent) node.varies = node.varies | nodes_[input].varies;
  }
  nodes_.push_back(std::move(node));
  return size() - 1;
}

void Graph::replace(Value old, Value value) {
  Node& node = nodes_[old];
  TORCH_CHECK(element_count(node.shape) == element_count(nodes_[value].shape), "a rewrite changed a shape");
  node.op = View{Layout::contiguous(node.shape)};
  node.inputs = {value};
}

void Graph::tidy() {
  Graph tidied;
  std::vector<Value> moved_to(nodes_.size(), kAbsent);
  const auto renumbered = [&](Value value) { return value == kAbsent ? kAbsent : moved_to[value]; };
  std::vector<Value> pending(outputs.rbegin(), outputs.rend());
  while (!pending.empty()) {
    const Value value = pending.back();
    Node& node = nodes_[value];
    // The earliest input first, which keeps close to the order in which the network did its work.
    Value next = kAbsent;
    for (const Value input : node.inputs) {
      if (input != kAbsent && moved_to[input] == kAbsent && (next == kAbsent || input < next)) next = input;
    }
    if (moved_to[value] == kAbsent && next != kAbsent) {
      pending.push_back(next);
      continue;
    }
    pending.pop_back();
    if (moved_to[value] != kAbsent) continue;
    std::vector<Value> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), renumbered);
    const View* view = node.as<View>();
    const bool does_nothing = view != nullptr && view->layout.same_places(Layout::contiguous(tidied[inputs[0]].shape));
    moved_to[value] = does_nothing ? inputs[0] : tidied.add({node.op, inputs, node.shape, node.type, node.varies});
  }
  std::ranges::transform(outputs, std::back_inserter(tidied.outputs), renumbered);
  *this = std::move(tidied);
}

std::vector<int> Graph::count_uses() const {
  std::vector<int> uses(nodes_.size());
  for (const Value output : outputs) ++uses[output];
  for (const Node& node : nodes_) {
    for (const Value input : node.inputs) {
      if (input != kAbsent) ++uses[input];
    }
  }
  return uses;
}

}  // namespace ddim::graph
