#pragma once

#include <string_view>

#include "graph/builder.h"

// What the passes ask of a graph as they look for a pattern.
namespace ddim::graph {

/// A call's arguments, by the names in its schema.
class Arguments {
 public:
  explicit Arguments(const Node& node) : node_(node), call_(std::get<Call>(node.op)) {}

  /// Absent if the argument is not there or is no tensor.
  Value tensor(std::string_view name) const;
  /// None if the operator has no such argument.
  c10::IValue value(std::string_view name) const;
  double number(std::string_view name, double fallback = 0) const;
  /// A list of `count` whole numbers, for which one may stand.
  Shape numbers(std::string_view name, size_t count, int64_t fallback) const;
  /// Counted from the front of the first input's shape, which has `rank` axes.
  int64_t axis(std::string_view name, size_t rank) const;

 private:
  const Node& node_;
  const Call& call_;
};

bool is_call(const Node& node, std::string_view name);
bool is_operation(const Node& node, Operation operation);
bool is_activation(const Node& node, Activation::Kind kind);

/// A map, and what is added to or multiplied with it, with one value for each channel.
struct ChannelStep {
  Value map;
  Value scale = kAbsent;
  Value shift = kAbsent;
};

/// Recognises arithmetic between a map and a number or a vector over its channels.
std::optional<ChannelStep> as_channel_step(Graph& graph, Value value);

}  // namespace ddim::graph
