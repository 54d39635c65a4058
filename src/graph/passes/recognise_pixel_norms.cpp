#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ddim::graph {
namespace {

// A divisor that is `factor` times what `norm` divides by.
struct Divisor {
  Norm norm{.over = Norm::Over::kPixel, .centred = false};
  double factor = 1;
};

class Matcher {
 public:
  explicit Matcher(Graph& graph) : graph_(graph), build_(graph) {}

  // x / spread or x * rsqrt(variance), where x may have had its mean taken off.
  Value rewrite(const Node& node) {
    if (!is_map(node.shape) || node.as<Arithmetic>() == nullptr) return kAbsent;
    numerator_ = node.inputs[0];
    const Node& top = graph_[numerator_];
    if (top.shape != node.shape) return kAbsent;
    const bool centred =
        is_operation(top, Operation::kSubtract) && reduces(graph_[top.inputs[1]], "mean", top.inputs[0]);
    map_ = centred ? top.inputs[0] : numerator_;

    const Node& other = graph_[past_broadcast(node.inputs[1])];
    std::optional<Divisor> divisor;
    if (is_operation(node, Operation::kDivide)) divisor = spread(other);
    if (is_operation(node, Operation::kMultiply) && is_call(other, "rsqrt")) divisor = root_of(graph_[other.inputs[0]]);
    if (!divisor) return kAbsent;
    divisor->norm.centred = centred;
    return build_.product(build_.normalise(map_, divisor->norm), build_.scalar(1 / divisor->factor));
  }

 private:
  Value past_broadcast(Value value) const {
    const Node& node = graph_[value];
    if (node.as<View>() == nullptr) return value;
    const Node& source = graph_[node.inputs[0]];
    const bool spreads = source.shape.size() == node.shape.size() &&
                         node.as<View>()->layout.same_places(Layout::contiguous(source.shape).broadcast_to(node.shape));
    return spreads ? node.inputs[0] : value;
  }

  bool reduces(const Node& node, std::string_view name, Value input) const {
    if (!is_call(node, name) || node.inputs[0] != input || node.type != at::kFloat) return false;
    Shape per_pixel = graph_[input].shape;
    if (!is_map(per_pixel) || per_pixel[1] == 1) return false;
    per_pixel[1] = 1;
    return node.shape == per_pixel;
  }

  bool squares_numerator(const Node& node) const {
    const bool squares = is_call(node, "square") || (is_call(node, "pow") && Arguments(node).number("exponent") == 2) ||
                         (is_operation(node, Operation::kMultiply) && node.inputs[0] == node.inputs[1]);
    return squares && node.inputs[0] == numerator_;
  }

  // The square root of a mean or sum of squares, to which an eps may have been added.
  std::optional<Divisor> root_of(const Node& variance) const {
    const std::optional<double> eps =
        is_operation(variance, Operation::kAdd) ? build_.scalar_of(variance.inputs[1]) : std::nullopt;
    const Node& node = eps ? graph_[variance.inputs[0]] : variance;
    if (node.as<Call>() == nullptr) return std::nullopt;
    const auto channels = static_cast<double>(graph_[map_].shape[1]);
    const Value input = node.inputs[0];
    double gain = 0;
    if (map_ != numerator_ && reduces(node, "var", map_)) {
      const Arguments arguments(node);
      gain = channels / (channels - arguments.number("correction", arguments.number("unbiased", 1)));
    } else if (squares_numerator(graph_[input])) {
      gain = reduces(node, "mean", input) ? 1 : reduces(node, "sum", input) ? channels : 0;
    }
    if (!(gain > 0 && std::isfinite(gain))) return std::nullopt;
    Divisor divisor{.factor = std::sqrt(gain)};
    divisor.norm.eps = static_cast<float>(eps.value_or(0) / gain);
    return divisor;
  }

  std::optional<Divisor> spread(const Node& node) const {
    if (is_call(node, "sqrt")) return root_of(graph_[node.inputs[0]]);
    if (is_call(node, "clamp_min") && node.inputs.size() == 1) {
      std::optional<Divisor> divisor = spread(graph_[node.inputs[0]]);
      if (divisor)
        divisor->norm.floor =
            std::max(divisor->norm.floor, static_cast<float>(Arguments(node).number("min") / divisor->factor));
      return divisor;
    }
    const bool is_length = (reduces(node, "linalg_vector_norm", numerator_) && Arguments(node).number("ord") == 2) ||
                           (reduces(node, "norm", numerator_) && Arguments(node).number("p") == 2);
    return is_length ? std::optional(Divisor{.factor = std::sqrt(graph_[map_].shape[1])}) : std::nullopt;
  }

  Graph& graph_;
  Builder build_;
  Value numerator_ = kAbsent;
  Value map_ = kAbsent;
};

}  // namespace

void recognise_pixel_norms(Graph& graph) {
  Matcher matcher(graph);
  for (Value value = 0, end = graph.size(); value < end; ++value) {
    if (const Value norm = matcher.rewrite(graph[value]); norm != kAbsent) graph.replace(value, norm);
  }
  graph.tidy();
}

}  // namespace ddim::graph
