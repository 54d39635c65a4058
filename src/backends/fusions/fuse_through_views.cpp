#include <set>

#include "backends/fusions/fusions.h"
#include "graph/builder.h"

namespace ddim::graph {
namespace {

// How a value rearranges a map: as tokens with their channels last, say, or as a volume.
struct Guise {
  Shape map;
  // The value's axes, as the map nests them.
  Shape order;
  int64_t channel_axis;

  Shape map_for(const Shape& shape) const {
    Shape own = map;
    own[1] = shape[channel_axis];
    return own;
  }

  // Of an operand that broadcasts to `shape`.
  std::optional<Layout> as_map(const Shape& operand, const Shape& shape) const {
    std::optional<Layout> layout =
        compose(Layout::contiguous(operand).broadcast_to(shape).permuted(order), Layout::contiguous(map_for(shape)));
    for (size_t axis = 0; layout && axis < map.size(); ++axis) {
      if (layout->strides[axis] == 0) layout->sizes[axis] = 1;
    }
    return layout;
  }
};

class Mover {
 public:
  explicit Mover(Graph& graph) : graph_(graph) {}

  void run() {
    for (Value value = 0, end = graph_.size(); value < end; ++value) {
      const Node& node = graph_[value];
      if (node.as<Convolve>() || node.as<Prepare>() || node.as<Upsample>()) maps_.insert(value);
      if (!node.as<Arithmetic>() && !node.as<Activate>() && !node.as<Concat>()) continue;
      const auto passes_on_map = [&](Value input) {
        return maps_.contains(input) && graph_[input].shape == node.shape;
      };
      if (std::ranges::any_of(node.inputs, passes_on_map)) {
        maps_.insert(value);
        continue;
      }
      std::vector<Value> inputs = node.inputs;
      // A convolution can take over a sum only in its own shape.
      std::ranges::stable_partition(inputs, [&](Value input) {
        return graph_[input].as<View>() && graph_[graph_[input].inputs[0]].as<Convolve>();
      });
      for (const Value input : inputs) {
        if (const std::optional<Guise> guise = guise_of(graph_[input]);
            guise && move(value, graph_[input].shape, *guise))
          break;
      }
    }
  }

 private:
  std::optional<Guise> guise_of(const Node& node) const {
    if (node.as<View>() == nullptr || node.varies != Varies::kByImage) return std::nullopt;
    const Layout& layout = node.as<View>()->layout;
    const Node& map = graph_[node.inputs[0]];
    const Shape order = layout.axis_order();
    if (!maps_.contains(node.inputs[0]) || element_count(map.shape) != element_count(node.shape) ||
        !layout.same_places(Layout::dense(node.shape, order)))
      return std::nullopt;
    for (int64_t axis = 0; axis < std::ssize(node.shape); ++axis) {
      const bool has_channels =
          node.shape[axis] == map.shape[1] && layout.strides[axis] * map.shape[1] == element_count(map.shape);
      if (has_channels && map.shape[1] > 1 && (axis != 1 || !is_map(node.shape))) return Guise{map.shape, order, axis};
    }
    return std::nullopt;
  }

  bool move(Value value, const Shape& input_shape, const Guise& guise) {
    Node& node = graph_[value];
    const Concat* concat = node.as<Concat>();
    if (concat != nullptr ? concat->axis != guise.channel_axis : input_shape != node.shape) return false;
    Builder build(graph_);
    std::vector<Value> inputs;
    for (const Value input : node.inputs) {
      const Shape& shape = graph_[input].shape;
      const std::optional<Layout> layout = guise.as_map(shape, concat != nullptr ? shape : node.shape);
      if (!layout) return false;
      inputs.push_back(shape.empty() ? input : build.view(input, *layout));
    }
    const Value map = build.add(concat != nullptr ? Concat{1} : node.op, inputs, guise.map_for(node.shape));
    maps_.insert(map);
    node.op = View{Layout::dense(node.shape, guise.order)};
    node.inputs = {map};
    return true;
  }

  Graph& graph_;
  // Tokens have the rank of a map, so a shape does not tell.
  std::set<Value> maps_;
};

}  // namespace

void fuse_through_views(Graph& graph) {
  Mover(graph).run();
  graph.tidy();
}

}  // namespace ddim::graph
