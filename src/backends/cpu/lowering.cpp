#include "backends/cpu/lowering.h"

#include <ATen/ops/zeros.h>

#include "backends/cpu/aten_layer.h"
#include "backends/cpu/layers/attention.h"
#include "backends/cpu/layers/convolution.h"
#include "backends/cpu/layers/elementwise.h"
#include "backends/cpu/layers/matmul.h"
#include "backends/cpu/placement.h"
#include "graph/work.h"

namespace ddim::cpu {
namespace {

using graph::kAbsent;
using graph::Layout;
using graph::Node;
using graph::Value;

class Compiler {
 public:
  Compiler(const graph::Graph& graph, Lowering& lowering, bool fast)
      : graph_(graph), lowering_(lowering), places_(graph, routine_, lowering.weights), fast_(fast) {}

  Routine run(const std::map<Value, Slot>& given, Address::Space space) {
    for (const auto& [value, slot] : given) places_.set(value, {slot});
    std::vector<int> uses = graph_.count_uses();
    // All the inputs are written before the first task runs.
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (node.as<graph::Input>() == nullptr || node.varies != graph::Varies::kByImage) continue;
      places_.set(value, places_.allocate(Layout::contiguous(node.shape), node.type));
      routine_.inputs.emplace_back(node.as<graph::Input>()->index, places_.of(value));
    }
    for (Value value = 0; value < graph_.size(); ++value) {
      node_ = &graph_[value];
      if (node_->varies != graph::Varies::kByImage || node_->as<graph::Input>() != nullptr) continue;
      places_.set(value, std::visit([&](const auto& op) { return lower(op); }, node_->op));
      held_.clear();
      for (const Value input : node_->inputs) {
        if (input == kAbsent || --uses[input] > 0) continue;
        places_.release(input);
        moments_.erase(input);
      }
    }
    for (const Value output : graph_.outputs) {
      const Place& place = places_.of(output);
      routine_.outputs.push_back(space == Address::Space::kImage ? Slot(held_.emplace_back(places_.laid_out(
                                                                       place, Layout::contiguous(place.layout.sizes))))
                                                                 : places_.keep(place, space));
    }
    routine_.bytes = places_.frame_bytes();
    return std::move(routine_);
  }

 private:
  const Place& input(size_t index) { return places_.of(node_->inputs[index]); }

  // Keeps a temporary's memory its own until the node is done.
  Array hold(const Place& place) { return held_.emplace_back(place).array(); }

  void emit(Layer layer, std::string_view method = "", bool native = true) {
    std::string name = graph::describe(graph_, *node_);
    if (!method.empty()) name.append(" (").append(method) += ')';
    places_.emit({name, graph::flops_of(graph_, *node_), native, std::move(layer)});
  }

  // The result's axes nest as those of its largest input do, so that both are walked in order.
  Place allocate_like_inputs() {
    const Layout* model = nullptr;
    for (const Value value : node_->inputs) {
      const Node& source = graph_[value];
      if (source.varies != graph::Varies::kByImage || source.shape.size() != node_->shape.size()) continue;
      if (model == nullptr || graph::element_count(source.shape) > graph::element_count(model->sizes))
        model = &places_.of(value).layout;
    }
    if (model == nullptr) return places_.allocate(Layout::contiguous(node_->shape), node_->type);
    return places_.allocate(Layout::dense(node_->shape, model->axis_order()), node_->type);
  }

  template <class AnyOtherOp>
  Place lower(const AnyOtherOp& /*op*/) {
    std::vector<std::variant<at::Tensor, Slot>> operands;
    for (const Value value : node_->inputs) {
      const auto* constant = graph_[value].as<graph::Constant>();
      if (constant == nullptr) {
        operands.emplace_back(Slot(places_.of(value)));
      } else {
        operands.emplace_back(constant->tensor.dim() > 0 ? constant->tensor.clone() : constant->tensor);
      }
    }
    Place result = allocate_like_inputs();
    emit(aten_layer(*node_, operands, result), "ATen", false);
    return result;
  }

  Place lower(const graph::View& view) {
    Place source = input(0);
    if (const std::optional<Layout> layout = compose(source.layout, view.layout)) {
      source.layout = *layout;
      return source;
    }
    const Layout copied = layout_allowing(source.layout, view.layout);
    Place result = places_.allocate(copied, source.type);
    places_.copy(source, result);
    result.layout = compose(copied, view.layout).value_or(view.layout);
    return result;
  }

  Place lower(const graph::Concat& concat) {
    Place result = allocate_like_inputs();
    int64_t start = 0;
    for (const Value value : node_->inputs) {
      const int64_t length = graph_[value].shape[concat.axis];
      places_.copy(places_.of(value), {result.address, result.layout.narrowed(concat.axis, start, length)});
      start += length;
    }
    return result;
  }

  Place lower(const graph::Pad& pad) {
    Place result = places_.allocate(Layout::channels_last(node_->shape));
    const Address zero = places_.constant(at::zeros({})).address;
    Slot inside = result;
    for (size_t axis = 2; axis < node_->shape.size(); ++axis) {
      inside.layout = inside.layout.narrowed(axis, pad.window[axis - 2].pad_before, input(0).layout.sizes[axis]);
    }
    places_.copy(input(0), inside);
    // The margins of one axis reach over those of the axis before.
    for (size_t axis = 2; axis < node_->shape.size(); ++axis) {
      const graph::Sweep& sweep = pad.window[axis - 2];
      const int64_t size = inside.layout.sizes[axis];
      inside.layout = inside.layout.narrowed(axis, -sweep.pad_before, node_->shape[axis]);
      const auto fill = [&](int64_t first, int64_t end) {
        const int64_t at_once = sweep.fill == graph::Sweep::Fill::kZeros ? end - first : 1;
        for (int64_t place = first; place < end; place += at_once) {
          const Layout margin = inside.layout.narrowed(axis, place, at_once);
          const int64_t pixel = sweep.pixel_at(place, size);
          places_.copy(pixel < 0 ? Slot{zero, Layout{}.broadcast_to(margin.sizes)}
                                 : Slot{result.address, inside.layout.narrowed(axis, sweep.pad_before + pixel, 1)},
                       {result.address, margin});
        }
      };
      fill(0, sweep.pad_before);
      fill(sweep.pad_before + size, node_->shape[axis]);
    }
    return result;
  }

  // A copy in which each pixel is broadcast over two new axes.
  Place lower(const graph::Upsample& upsample) {
    Place result = places_.allocate(Layout::channels_last(node_->shape));
    Slot from = input(0);
    Slot to = result;
    for (auto axis = std::ssize(node_->shape) - 1; axis >= 2; --axis) {
      const int64_t factor = upsample.factors[axis - 2];
      from.layout.sizes.push_back(factor);
      from.layout.strides.push_back(0);
      to.layout.strides.push_back(to.layout.strides[axis]);
      to.layout.strides[axis] *= factor;
    }
    to.layout.sizes = from.layout.sizes;
    places_.copy(from, to);
    return result;
  }

  Place lower(const graph::Arithmetic& arithmetic) {
    Place result = allocate_like_inputs();
    const auto operand = [&](size_t index) {
      return Array{input(index).address, input(index).layout.broadcast_to(node_->shape)};
    };
    emit(arithmetic_layer(arithmetic.operation, operand(0), operand(1), result.array()));
    return result;
  }

  Place lower(const graph::Activate& activate) {
    Place result = allocate_like_inputs();
    emit(activation_layer(input(0).array(), activate.activation, result.array()));
    return result;
  }

  Place lower(const graph::Softmax& softmax) {
    Place result = allocate_like_inputs();
    const bool in_order = input(0).layout.strides[result.layout.axis_order().back()] == 1;
    emit(softmax_layer(hold(in_order ? input(0) : places_.laid_out(input(0), result.layout)), softmax.axis,
                       result.array()));
    return result;
  }

  std::optional<Array> channel_vector(graph::Role role) {
    if (node_->inputs[role] == kAbsent) return std::nullopt;
    return hold(places_.laid_out(input(role), Layout::contiguous(input(role).layout.sizes)));
  }

  // Kept as long as the map is, since a skip connection is normalised again on the way up.
  Address moments_of(Value value, const Map& map) {
    if (!moments_.contains(value)) {
      const Place& moments = moments_[value] = places_.allocate(Layout::contiguous({moment_floats(map)}));
      places_.emit({"statistics for norms", 0, true, moments_layer(map, moments.address)});
    }
    return moments_[value].address;
  }

  Source source_of(const graph::Prepare& prepare) {
    Source source{.norm = prepare.norm,
                  .scale = channel_vector(graph::kScale),
                  .shift = channel_vector(graph::kShift),
                  .activation = prepare.activation};
    for (const Value value : node_->parts()) {
      const Map map(hold(places_.as_map(value)));
      source.parts.push_back(
          {map, prepare.norm.over == graph::Norm::Over::kGroups ? moments_of(value, map) : Address{}});
    }
    return source;
  }

  Place lower(const graph::Prepare& prepare) {
    const Source source = source_of(prepare);
    Place result = places_.allocate(Layout::channels_last(node_->shape));
    emit(prepare_layer(source, Map(result.array())));
    return result;
  }

  Source written_out(const Source& source) {
    const Map map(
        hold(places_.allocate(Layout::channels_last({1, source.channels(), source.height(), source.width()}))));
    places_.emit({"preparing slices", 0, true, prepare_layer(source, map)});
    return {{{map}}};
  }

  Place lower(const graph::Convolve& convolve) {
    const Layout dense = Layout::channels_last(node_->shape);
    Source source = source_of(convolve.prepare);
    // Each slice is read for several of the result's.
    if (convolve.depth.taps > convolve.depth.stride && !source.only_joins()) source = written_out(source);
    const std::optional<Array> bias = channel_vector(graph::kBias);
    std::optional<Map> residual;
    if (node_->inputs[graph::kResidual] != kAbsent) {
      residual.emplace(Array{hold(places_.laid_out(input(graph::kResidual), dense))});
    }
    Place result = places_.allocate(dense);
    const ConvolutionLayer layer =
        convolution_layer({source, convolve.upsample, convolve.depthwise, convolve.window, convolve.slices,
                           convolve.depth, bias ? *bias : places_.constant(at::zeros({node_->shape[1]})).array(),
                           residual, convolve.residual_gain, Map(result.array()), fast_ && !convolve.needs_float32},
                          lowering_.weights);
    emit(layer.run, layer.method);
    routine_.tasks.back().phases = layer.phases;
    routine_.shared_floats = std::max(routine_.shared_floats, layer.shared_floats);
    lowering_.unpacked.push_back({convolve.weight, layer.pack});
    return result;
  }

  Array with_adjacent_columns(const Place& matrices) {
    const bool adjacent = matrices.layout.strides[2] == 1 || matrices.layout.sizes[2] == 1;
    return hold(adjacent ? matrices : places_.laid_out(matrices, Layout::contiguous(matrices.layout.sizes)));
  }

  // Rows outermost: they are pixels, and the batch and the columns then join into channels without a copy.
  Place allocate_matrices(const Shape& shape) { return places_.allocate(Layout::dense(shape, {1, 0, 2})); }

  static Place transposed(Place matrices) {
    matrices.layout = matrices.layout.permuted({0, 2, 1});
    return matrices;
  }

  Place lower(const graph::MatMul& /*op*/) {
    // The longer side is likely to be pixels, which should be the rows.
    const bool flip = node_->shape[2] > node_->shape[1];
    const Array left = with_adjacent_columns(flip ? transposed(input(1)) : input(0));
    const Array right = (flip ? transposed(input(0)) : input(1)).array();
    const Place result = allocate_matrices({node_->shape[0], left.layout.sizes[1], right.layout.sizes[2]});
    emit(matmul_layer(left, right, result.array()));
    return flip ? transposed(result) : result;
  }

  Place lower(const graph::Attention& attention) {
    Attention layer{.queries = with_adjacent_columns(input(0)),
                    .keys = with_adjacent_columns(transposed(input(1))),
                    .values = with_adjacent_columns(input(2)),
                    .result = {},
                    .scale = attention.scale,
                    .causal = attention.causal,
                    .fast = fast_};
    if (node_->inputs.size() > 3) {
      layer.mask = with_adjacent_columns(transposed(input(3)));
      layer.mask->layout =
          layer.mask->layout.broadcast_to({node_->shape[0], layer.keys.layout.sizes[1], node_->shape[1]});
    }
    Place result = allocate_matrices(node_->shape);
    layer.result = result.array();
    emit(attention_layer(layer));
    return result;
  }

  const graph::Graph& graph_;
  Lowering& lowering_;
  Routine routine_;
  Placement places_;
  bool fast_;
  const Node* node_ = nullptr;
  std::vector<Place> held_;
  std::map<Value, Place> moments_;
};

}  // namespace

Routine Lowering::lower(const graph::Graph& graph, const std::map<Value, Slot>& given, Address::Space space,
                        bool fast) {
  return Compiler(graph, *this, fast).run(given, space);
}

}  // namespace ddim::cpu
