#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ddim::graph {
namespace {

// A place on the way back from the attention weights, and where each weight comes from in it.
struct Origin {
  Value value;
  Layout layout;
  double scale = 1;
};

// Goes back through views, and through scaling by a number.
std::optional<Origin> follow_back(Graph& graph, Origin origin) {
  while (true) {
    const Node& node = graph[origin.value];
    if (const View* view = node.as<View>()) {
      const std::optional<Layout> layout = compose(view->layout, origin.layout);
      if (!layout) return std::nullopt;
      origin = {node.inputs[0], *layout, origin.scale};
      continue;
    }
    const bool multiplies = is_operation(node, Operation::kMultiply);
    if (!multiplies && !is_operation(node, Operation::kDivide)) return origin;
    const int side = multiplies && Builder(graph).scalar_of(node.inputs[0]) ? 0 : 1;
    const std::optional<double> number = Builder(graph).scalar_of(node.inputs[side]);
    if (!number) return origin;
    origin.value = node.inputs[1 - side];
    origin.scale *= multiplies ? *number : 1 / *number;
  }
}

// `weights` lays out the B x M x N weights within the value `from`.
Value attend(Graph& graph, Value from, const Layout& weights, Value values) {
  const std::optional<Origin> at_softmax = follow_back(graph, {from, weights});
  if (!at_softmax || at_softmax->scale != 1) return kAbsent;
  const Node& softmax = graph[at_softmax->value];
  if (softmax.as<Softmax>() == nullptr || element_count(softmax.shape) != element_count(weights.sizes)) return kAbsent;
  const int64_t axis = softmax.as<Softmax>()->axis;
  if (softmax.shape[axis] != weights.sizes[2] ||
      Layout::contiguous(softmax.shape).strides[axis] != at_softmax->layout.strides[2]) {
    return kAbsent;
  }

  const std::optional<Origin> scores = follow_back(graph, {softmax.inputs[0], at_softmax->layout});
  if (!scores || graph[scores->value].as<MatMul>() == nullptr) return kAbsent;
  const Node& product = graph[scores->value];
  const Layout plain = Layout::contiguous(product.shape);
  const auto scale = static_cast<float>(scores->scale);
  Builder build(graph);
  if (scores->layout.same_places(plain)) return build.attention(product.inputs[0], product.inputs[1], values, scale);
  if (!scores->layout.same_places(plain.permuted({0, 2, 1}))) return kAbsent;
  return build.attention(build.transpose(product.inputs[1]), build.transpose(product.inputs[0]), values, scale);
}

}  // namespace

void recognise_attention(Graph& graph) {
  Builder build(graph);
  for (Value value = 0, end = graph.size(); value < end; ++value) {
    if (graph[value].as<MatMul>() == nullptr) continue;
    const Value left = graph[value].inputs[0];
    const Value right = graph[value].inputs[1];
    if (const Value fused = attend(graph, left, Layout::contiguous(build.shape(left)), right); fused != kAbsent) {
      graph.replace(value, fused);
    } else if (const Value transposed = attend(graph, right, Layout::contiguous(build.shape(right)).permuted({0, 2, 1}),
                                               build.transpose(left));
               transposed != kAbsent) {
      graph.replace(value, build.transpose(transposed));
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
