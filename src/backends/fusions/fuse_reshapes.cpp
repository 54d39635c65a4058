#include "backends/fusions/fusions.h"
#include "graph/passes/match.h"

namespace ddim::graph {
namespace {

void convolve_as_map(Graph& graph, Value value, Value source) {
  const Shape shape = graph[value].shape;
  Node moved = graph[source];
  if (shape.size() != 4 || !is_map(shape) || moved.shape[1] != shape[1]) return;
  Value& input = moved.inputs[kFirstPart];
  input = Builder(graph).reshape(input, {1, graph[input].shape[1], shape[2], shape[3]});
  moved.shape = shape;
  graph[value] = std::move(moved);
}

// The vector is the one pixel of a linear layer's result.
void add_as_bias(Graph& graph, Value value, Value source, Value constant) {
  Node moved = graph[source];
  const int64_t channels = moved.shape[1];
  for (const Value each : {value, source, constant}) {
    if (element_count(graph[each].shape) != channels) return;
  }
  Builder build(graph);
  moved.inputs[kBias] = build.sum(moved.inputs[kBias], build.reshape(constant, {channels}));
  graph.replace(value, graph.add(std::move(moved)));
}

}  // namespace

void fuse_reshapes(Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  const auto free_product_behind = [&](Value value) {
    const Node& node = graph[value];
    if (node.as<View>() == nullptr || !node.as<View>()->layout.same_places(Layout::contiguous(node.shape)))
      return kAbsent;
    const Value source = node.inputs[0];
    const auto* convolve = graph[source].as<Convolve>();
    // One that this pass has added has no other user.
    const bool is_free = source >= std::ssize(uses) || uses[source] == 1;
    const bool is_whole = element_count(graph[source].shape) == element_count(node.shape);
    return is_free && is_whole && convolve != nullptr && convolve->is_pointwise() ? source : kAbsent;
  };
  for (Value value = 0; value < std::ssize(uses); ++value) {
    if (const Value source = free_product_behind(value); source != kAbsent) convolve_as_map(graph, value, source);
    for (size_t side = 0; side < 2 && is_operation(graph[value], Operation::kAdd); ++side) {
      const Value vector = graph[value].inputs[side];
      const Value other = graph[value].inputs[1 - side];
      const Value source = uses[vector] == 1 ? free_product_behind(vector) : kAbsent;
      if (source != kAbsent && graph[other].as<Constant>() != nullptr) add_as_bias(graph, value, source, other);
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
