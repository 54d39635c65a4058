#include "graph/passes/match.h"

namespace ddim::graph {

Value Arguments::tensor(std::string_view name) const {
  const std::optional<int> index = call_.op.schema().argumentIndexWithName(name);
  for (size_t i = 0; index && i < call_.slots.size(); ++i) {
    if (call_.slots[i].argument == static_cast<size_t>(*index)) return node_.inputs[i];
  }
  return kAbsent;
}

c10::IValue Arguments::value(std::string_view name) const {
  const std::optional<int> index = call_.op.schema().argumentIndexWithName(name);
  return index ? call_.arguments[*index] : c10::IValue();
}

double Arguments::number(std::string_view name, double fallback) const {
  const c10::IValue given = value(name);
  return given.isScalar() ? given.toScalar().toDouble() : fallback;
}

Shape Arguments::numbers(std::string_view name, size_t count, int64_t fallback) const {
  const c10::IValue given = value(name);
  Shape list = given.isIntList() ? given.toIntVector() : Shape{};
  list.resize(count, list.empty() ? fallback : list.back());
  return list;
}

int64_t Arguments::axis(std::string_view name, size_t rank) const {
  return c10::maybe_wrap_dim(static_cast<int64_t>(number(name)), static_cast<int64_t>(rank));
}

bool is_call(const Node& node, std::string_view name) {
  return node.as<Call>() != nullptr && node.as<Call>()->name() == name;
}

bool is_operation(const Node& node, Operation operation) {
  return node.as<Arithmetic>() != nullptr && node.as<Arithmetic>()->operation == operation;
}

bool is_activation(const Node& node, Activation::Kind kind) {
  return node.as<Activate>() != nullptr && node.as<Activate>()->activation.kind == kind;
}

std::optional<ChannelStep> as_channel_step(Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.as<Arithmetic>() == nullptr || is_operation(node, Operation::kMaximum) || !is_map(node.shape))
    return std::nullopt;
  const Operation operation = node.as<Arithmetic>()->operation;
  const bool commutes = operation == Operation::kAdd || operation == Operation::kMultiply;
  for (int side = 0; side < (commutes ? 2 : 1); ++side) {
    const Node& map = graph[node.inputs[side]];
    const Value other = node.inputs[1 - side];
    const Layout spread = Layout::contiguous(graph[other].shape).broadcast_to(node.shape);
    const bool same_at_every_pixel = std::all_of(spread.strides.begin() + 2, spread.strides.end(), std::logical_not{});
    if (map.shape != node.shape || map.varies != Varies::kByImage || !same_at_every_pixel) continue;

    Builder build(graph);
    Value vector = build.view(other, {{node.shape[1]}, {spread.strides[1]}});
    if (operation == Operation::kSubtract) vector = build.product(vector, build.scalar(-1));
    if (operation == Operation::kDivide) vector = build.arithmetic(Operation::kDivide, build.scalar(1), vector);
    const bool scales = operation == Operation::kMultiply || operation == Operation::kDivide;
    return scales ? ChannelStep{.map = node.inputs[side], .scale = vector}
                  : ChannelStep{.map = node.inputs[side], .shift = vector};
  }
  return std::nullopt;
}

}  // namespace ddim::graph
