#include "backends/cuda/routine.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "backends/cuda/batching.h"
#include "backends/cuda/method.h"
#include "base/shapes.h"
#include "graph/interpreter.h"

namespace ddim::cuda {
namespace {

using graph::kAbsent;
using graph::Node;
using graph::Value;

const graph::Prepare* reading_of(const Node& node) {
  const auto* convolve = node.as<graph::Convolve>();
  return convolve != nullptr ? &convolve->prepare : node.as<graph::Prepare>();
}

bool is_16_bits(const at::Tensor& tensor) { return at::isReducedFloatingType(tensor.scalar_type()); }

at::Tensor as_value(const at::Tensor& map, const Shape& shape) {
  const at::Tensor planes = map.permute({0, 3, 1, 2}).unsqueeze(1);
  return shape.size() == 3 ? planes.squeeze(4) : planes;
}

at::Tensor widely_laid_out(const at::Tensor& map) {
  return is_wide(map) ? map : map.clone(at::MemoryFormat::Contiguous);
}

// LibTorch's fused attention reads rows in 16-byte accesses.
at::Tensor with_aligned_rows(const at::Tensor& matrices, at::ScalarType type) {
  const bool aligned =
      matrices.stride(3) == 1 && matrices.storage_offset() % kWide == 0 &&
      std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) { return matrices.stride(axis) % kWide == 0; });
  return aligned && matrices.scalar_type() == type
             ? matrices
             : at::empty(matrices.sizes(), matrices.options().dtype(type)).copy_(matrices);
}

}  // namespace

class Routine::Run {
 public:
  Run(const Routine& routine, Values given, int64_t images)
      : routine_(routine), graph_(routine.graph_), values_(std::move(given)), images_(images) {}

  std::vector<at::Tensor> all(const std::vector<at::Tensor>& inputs, const std::function<void(Value)>& started) {
    std::vector<int> uses = graph_.count_uses();
    for (value_ = 0; value_ < graph_.size(); ++value_) {
      if (node().varies != graph::Varies::kByImage) continue;
      const auto* input = node().as<graph::Input>();
      values_[value_] = input != nullptr ? inputs.at(input->index).unsqueeze(1)
                                         : std::visit([&](const auto& op) { return start(op); }, node().op);
      for (const Value used : node().inputs) {
        if (used == kAbsent || --uses[used] > 0) continue;
        values_.erase(used);
        moments_.erase(used);
      }
      if (started) started(value_);
    }
    std::vector<at::Tensor> outputs;
    outputs.reserve(graph_.outputs.size());
    for (const Value output : graph_.outputs) outputs.push_back(batch_of(output));
    return outputs;
  }

 private:
  const Node& node() const { return graph_[value_]; }

  at::Tensor batch_of(Value value) const {
    const auto constant = routine_.constants_.find(value);
    if (constant == routine_.constants_.end()) return values_.at(value);
    return constant->second.expand(with_front(images_, graph_[value].shape));
  }

  at::Tensor input(size_t index) const { return batch_of(node().inputs[index]); }

  at::Tensor map_of(Value value) {
    const at::Tensor planes = batch_of(value).select(1, 0);
    at::Tensor map = (planes.dim() == 3 ? planes.unsqueeze(3) : planes).permute({0, 2, 3, 1});
    if (is_map(map) && map.scalar_type() == routine_.storage_) return map;
    map = at::empty(map.sizes(), map.options().dtype(routine_.storage_)).copy_(map);
    // Its other users are likely to want it this way too, unless they would lose digits.
    if (map.scalar_type() == planes.scalar_type() && values_.contains(value))
      values_[value] = as_value(map, graph_[value].shape);
    return map;
  }

  at::Tensor channel_values(graph::Role role) const {
    if (node().inputs[role] == kAbsent) return {};
    const at::Tensor values = input(role).reshape({images_, -1}).to(at::kFloat);
    return values.size(1) == 1 || values.stride(1) == 1 ? values : values.contiguous();
  }

  Reading reading_for(const graph::Prepare& op) {
    Reading reading{{}, {}, op.norm, channel_values(graph::kScale), channel_values(graph::kShift), op.activation};
    const bool needs_moments = op.norm.over == graph::Norm::Over::kGroups;
    for (const Value part : node().parts()) reading.parts.push_back(map_of(part));
    if (reading.parts.size() > kMaxParts) {
      reading.parts = {at::cat(reading.parts, 3).contiguous()};
      if (needs_moments) reading.moments = {moments_of(reading.parts[0])};
      return reading;
    }
    for (size_t i = 0; needs_moments && i < reading.parts.size(); ++i) {
      at::Tensor& moments = moments_[node().parts()[i]];
      if (!moments.defined()) moments = moments_of(reading.parts[i]);
      reading.moments.push_back(moments);
    }
    return reading;
  }

  at::Tensor prepared(const graph::Prepare& op, int64_t channels, const graph::Window& padding) {
    const Reading reading = reading_for(op);
    const at::Tensor& first = reading.parts[0];
    const bool is_ready = reading.parts.size() == 1 && is_plain(node()) && padding == graph::Window{} &&
                          first.size(3) == channels && first.is_contiguous() && first.storage_offset() % kWide == 0;
    return is_ready ? first : prepare(reading, channels, padding);
  }

  at::Tensor empty_map(int64_t channels, const at::TensorOptions& options) const {
    const Shape& shape = node().shape;
    return at::empty({images_, shape[2], shape.size() == 4 ? shape[3] : 1, channels}, options);
  }

  at::Tensor start(const graph::Prepare& op) { return as_value(prepared(op, node().shape[1], {}), node().shape); }

  at::Tensor start(const graph::Convolve& op) {
    const Value residual = node().inputs[graph::kResidual];
    const Ending ending{channel_values(graph::kBias), residual == kAbsent ? at::Tensor() : map_of(residual),
                        op.residual_gain, op.upsample, routine_.is_normalised_by_groups_[value_]};
    const auto tiled = routine_.tiled_.find(value_);
    return as_value(tiled != routine_.tiled_.end() ? in_tiles(op, tiled->second, ending) : in_libtorch(op, ending),
                    node().shape);
  }

  at::Tensor in_libtorch(const graph::Convolve& op, Ending ending) {
    const Convolution& convolution = routine_.convolutions_.at(value_);
    at::Tensor products = convolution(prepared(op.prepare, convolution.input_channels(), convolution.padding()));
    if (convolution.adds_bias()) ending.bias.reset();
    ending.upsampled = convolution.gives_phases();
    const bool in_place = !ending.upsampled && products.size(3) == node().shape[1];
    if (in_place && !ending.bias.defined() && !ending.residual.defined()) return products;
    at::Tensor result = in_place ? products : empty_map(node().shape[1], products.options());
    moments_[value_] = finish(products, ending, result);
    return result;
  }

  at::Tensor in_tiles(const graph::Convolve& op, const Tiled& tiled, Ending ending) {
    std::vector<at::Tensor> maps;
    at::Tensor scales;
    if (tiled.reads_parts) {
      const Reading reading = reading_for(op.prepare);
      maps = reading.parts;
      if (!is_plain(node())) scales = group_scales(reading);
    } else {
      maps = {prepared(op.prepare, round_up(op.weight.size(1), kWide), {})};
    }
    for (const Value part : node().shortcut_parts()) maps.push_back(map_of(part));
    std::ranges::transform(maps, maps.begin(), widely_laid_out);
    if (ending.residual.defined()) ending.residual = widely_laid_out(ending.residual);
    const int64_t channels = node().shape[1];
    at::Tensor result = empty_map(round_up(channels, 2), maps[0].options()).narrow(3, 0, channels);
    moments_[value_] = tiled.convolution(maps, scales, ending, result);
    return result;
  }

  at::Tensor start(const graph::View& op) const { return view_of_batch(input(0), op.layout); }

  at::Tensor start(const graph::Activate& /*op*/) const { return graph::evaluate(node(), {input(0)}); }

  at::Tensor start(const graph::Arithmetic& op) const {
    std::array<at::Tensor, 2> sides;
    at::Tensor result;
    for (size_t i = 0; i < sides.size(); ++i) {
      const Node& source = graph_[node().inputs[i]];
      if (const auto* constant = source.as<graph::Constant>(); constant != nullptr && source.shape.empty()) {
        // A number on the host travels with the launch.
        sides[i] = constant->tensor;
        continue;
      }
      sides[i] = input(i);
      while (sides[i].dim() <= std::ssize(node().shape)) sides[i] = sides[i].unsqueeze(1);
      // A vector in float32 would otherwise make the whole map so.
      if (is_16_bits(sides[i]) && source.shape == node().shape && !result.defined())
        result = empty_batch_like(sides[i], images_, sides[i].scalar_type());
    }
    return graph::combine(op.operation, sides[0], sides[1], result);
  }

  at::Tensor start(const graph::Attention& op) const {
    const auto rows = [&](const at::Tensor& matrices) { return with_aligned_rows(matrices, routine_.storage_); };
    // The fused kernels take off the largest score before they scale.
    const at::Tensor queries = op.scale < 0 ? input(0).neg() : input(0);
    std::optional<at::Tensor> mask;
    // The lowest float32 is a usual mask, and must not become an infinity.
    if (node().inputs.size() > 3) {
      const double lowest = routine_.storage_ == at::kHalf ? -6e4 : -3e38;
      mask = input(3).clamp_min(lowest).where(input(3).isfinite(), input(3)).to(routine_.storage_).contiguous();
    }
    return at::scaled_dot_product_attention(rows(queries), rows(input(1).mT()), rows(input(2)), mask, 0, op.causal,
                                            std::abs(op.scale));
  }

  template <class AnyOtherOp>
  at::Tensor start(const AnyOtherOp& /*op*/) const {
    const auto* call = node().as<graph::Call>();
    const bool only_moves = node().as<graph::Concat>() || node().as<graph::Pad>() || node().as<graph::Upsample>();
    std::vector<Operand> operands;
    for (size_t i = 0; i < node().inputs.size(); ++i) {
      const Value value = node().inputs[i];
      const c10::AliasInfo* alias =
          call != nullptr ? call->op.schema().arguments()[call->slots[i].argument].alias_info() : nullptr;
      // Each image writes to a copy of its own.
      const bool is_batch = !routine_.constants_.contains(value) || (alias != nullptr && alias->isWrite());
      const at::Tensor tensor = is_batch ? batch_of(value) : routine_.constants_.at(value);
      operands.push_back({only_moves || !is_16_bits(tensor) ? tensor : tensor.to(graph_[value].type), is_batch});
    }
    return evaluate_batch(node(), operands, images_);
  }

  const Routine& routine_;
  const graph::Graph& graph_;
  Values values_;
  Values moments_;
  int64_t images_;
  Value value_ = 0;
};

Routine::Routine(graph::Graph graph, at::Device device, at::ScalarType storage)
    : graph_(std::move(graph)), storage_(storage), is_normalised_by_groups_(graph_.size()) {
  const auto bring_constant = [&](Value value) {
    const auto* constant = value == kAbsent ? nullptr : graph_[value].as<graph::Constant>();
    if (constant == nullptr || constants_.contains(value)) return;
    const at::Tensor& tensor = constant->tensor;
    // Moving a Python number would make it a tensor, whose type then counts.
    constants_[value] = tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.contiguous().to(device);
  };
  std::ranges::for_each(graph_.outputs, bring_constant);
  for (Value value = 0; value < graph_.size(); ++value) {
    Node& node = graph_[value];
    if (node.varies != graph::Varies::kByImage) continue;
    std::ranges::for_each(node.inputs, bring_constant);
    if (const auto* input = node.as<graph::Input>()) read_inputs_.insert(input->index);
    if (node.as<graph::Convolve>() != nullptr) add_convolution(value, device);
    if (const graph::Prepare* reading = reading_of(node);
        reading != nullptr && reading->norm.over == graph::Norm::Over::kGroups) {
      for (const Value part : node.parts()) is_normalised_by_groups_[part] = true;
    }
    // It was captured on the CPU.
    if (auto* call = std::get_if<graph::Call>(&node.op)) {
      for (c10::IValue& argument : call->arguments) {
        if (argument.isDevice()) argument = device;
      }
    }
  }
}

void Routine::add_convolution(Value value, at::Device device) {
  const Node& node = graph_[value];
  const graph::Convolve& convolve = *node.as<graph::Convolve>();
  const Method method = method_for(graph_, node, device, storage_);
  if (method == Method::kLibTorch) {
    // With a residual, `finish` has to pass over the result anyway.
    const Value bias = node.inputs[graph::kResidual] == kAbsent ? node.inputs[graph::kBias] : kAbsent;
    const auto* constant = bias == kAbsent ? nullptr : graph_[bias].as<graph::Constant>();
    convolutions_.try_emplace(value, convolve, device, storage_, constant != nullptr ? constant->tensor : at::Tensor());
    return;
  }
  Shape channels;
  for (const Value part : node.parts()) channels.push_back(graph_[part].shape[1]);
  if (method == Method::kPreparedTiles) channels = {convolve.weight.size(1)};
  for (const Value part : node.shortcut_parts()) channels.push_back(graph_[part].shape[1]);
  tiled_.emplace(value, Tiled{{convolve, channels, device, storage_}, method == Method::kTiles});
}

std::vector<at::Tensor> Routine::run(const std::vector<at::Tensor>& inputs, Values given, int64_t images,
                                     const std::function<void(Value)>& started) const {
  return Run(*this, std::move(given), images).all(inputs, started);
}

}  // namespace ddim::cuda
