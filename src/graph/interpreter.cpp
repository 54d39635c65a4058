#include "graph/interpreter.h"

#include <ATen/ops/_safe_softmax.h>
#include <ATen/ops/add.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/div.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/sub.h>

namespace ddim::graph {
namespace {

using Tensors = std::vector<at::Tensor>;

at::Tensor activate(const at::Tensor& x, Activation activation) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case kNone:
      break;
    case kSilu:
      return at::silu(x);
    case kLeakyRelu:
      return at::leaky_relu(x, activation.slope);
    case kGelu:
      return at::gelu(x);
    case kGeluTanh:
      return at::gelu(x, "tanh");
    case kMish:
      return at::mish(x);
    case kSigmoid:
      return x.sigmoid();
    case kTanh:
      return x.tanh();
    case kElu:
      return at::elu(x, activation.slope);
  }
  return x;
}

at::Tensor normalise(const at::Tensor& x, const Norm& norm) {
  if (norm.over == Norm::Over::kNothing) return x;
  if (norm.over == Norm::Over::kGroups) return at::group_norm(x, norm.groups, {}, {}, norm.eps);
  const at::Tensor centred = norm.centred ? x.sub(x.mean(1, true)) : x;
  return centred.div(centred.square().mean(1, true).add(norm.eps).sqrt().clamp_min(norm.floor));
}

// As a map of rank 4.
at::Tensor planar(const at::Tensor& map) { return map.dim() == 3 ? map.unsqueeze(3) : map; }

at::Tensor per_channel(const at::Tensor& vector) { return vector.reshape({1, -1, 1, 1}); }

at::Tensor prepare(const Prepare& op, const Tensors& inputs) {
  at::Tensor x = normalise(planar(at::cat(at::TensorList(inputs).slice(kFirstPart), 1)), op.norm);
  if (inputs[kScale].defined()) x = x.mul(per_channel(inputs[kScale]));
  if (inputs[kShift].defined()) x = x.add(per_channel(inputs[kShift]));
  return activate(x, op.activation);
}

at::Tensor pad(const at::Tensor& map, const Window& window) {
  constexpr std::array kModes{"constant", "reflect", "replicate", "circular"};
  const auto& [down, across] = window;
  const auto mode_of = [&](const Sweep& sweep) { return kModes.at(static_cast<size_t>(sweep.fill)); };
  const at::Tensor wider = at::pad(planar(map), {across.pad_before, across.pad_after, 0, 0}, mode_of(across));
  return at::pad(wider, {0, 0, down.pad_before, down.pad_after}, mode_of(down));
}

// A batch with an image for each slice of the result, which has the channels of all the slices that it reads.
at::Tensor slices_of(const at::Tensor& map, const Convolve& op) {
  const at::Tensor volume =
      at::constant_pad_nd(map[0].unflatten(1, {op.slices, -1}), {0, 0, 0, 0, op.depth.pad_before, op.depth.pad_after});
  return volume.unfold(1, op.depth.span(), op.depth.stride)
      .slice(4, 0, {}, op.depth.dilation)
      .permute({1, 4, 0, 2, 3})
      .flatten(1, 2);
}

at::Tensor upsample(const at::Tensor& map, std::array<int64_t, 2> factors) {
  return planar(map).repeat_interleave(factors[0], 2).repeat_interleave(factors[1], 3);
}

struct Evaluate {
  const Node& node;
  const Tensors& in;

  at::Tensor operator()(const Input& op) const { return in.at(op.index); }
  at::Tensor operator()(const Constant& op) const { return op.tensor; }
  at::Tensor operator()(const Concat& op) const { return at::cat(in, op.axis); }
  at::Tensor operator()(const Pad& op) const { return pad(in[0], op.window).reshape(node.shape); }
  at::Tensor operator()(const Upsample& op) const { return upsample(in[0], op.factors).reshape(node.shape); }
  at::Tensor operator()(const Activate& op) const { return activate(in[0], op.activation); }
  at::Tensor operator()(const Prepare& op) const { return prepare(op, in).reshape(node.shape); }
  at::Tensor operator()(const MatMul&) const { return in[0].bmm(in[1]); }
  at::Tensor operator()(const Softmax& op) const { return in[0].softmax(op.axis); }

  at::Tensor operator()(const Attention& op) const {
    at::Tensor scores = in[0].bmm(in[1]).mul(op.scale);
    if (in.size() > 3) scores = scores.add(in[3]);
    if (op.causal) scores = scores.add(at::full_like(scores, -INFINITY).triu(1));
    return at::_safe_softmax(scores, -1).bmm(in[2]);
  }

  at::Tensor operator()(const View& op) const {
    const at::Tensor source = in[0].contiguous();
    return source.as_strided(op.layout.sizes, op.layout.strides, source.storage_offset() + op.layout.offset);
  }

  at::Tensor operator()(const Arithmetic& op) const { return combine(op.operation, in[0], in[1]); }

  at::Tensor operator()(const Convolve& op) const {
    const auto shortcut_parts = in.end() - static_cast<ptrdiff_t>(op.shortcut_parts);
    at::Tensor x = prepare(op.prepare, {in.begin(), shortcut_parts});
    if (op.upsample) x = upsample(x, {2, 2});
    const auto& [down, across] = op.window;
    x = at::conv2d(pad(slices_of(x, op), op.window), op.weight, {}, {down.stride, across.stride}, at::IntArrayRef{0, 0},
                   {down.dilation, across.dilation}, op.depthwise ? x.size(1) : 1);
    x = x.transpose(0, 1).flatten(1, 2).unsqueeze(0);
    if (op.shortcut.defined())
      x = x.add(at::conv2d(planar(at::cat(Tensors(shortcut_parts, in.end()), 1)), op.shortcut));
    if (in[kBias].defined()) x = x.add(per_channel(in[kBias]));
    x = x.reshape(node.shape);
    return in[kResidual].defined() ? x.add(in[kResidual], op.residual_gain) : x;
  }

  at::Tensor operator()(const Call& op) const {
    std::vector<c10::IValue> stack = op.arguments;
    for (size_t i = 0; i < in.size(); ++i) {
      const auto [argument, element] = op.slots[i];
      const c10::AliasInfo* alias = op.op.schema().arguments()[argument].alias_info();
      at::Tensor tensor = alias != nullptr && alias->isWrite() ? in[i].clone() : in[i];
      // These count places in memory, which must then not depend on how an executor lays the value out.
      if (op.op.operator_name().name.starts_with("aten::as_strided"))
        tensor = tensor.clone(at::MemoryFormat::Contiguous);
      if (element < 0) {
        stack[argument] = tensor;
      } else {
        // Lists are shared, and other threads may be running this node.
        if (stack[argument].is(op.arguments[argument])) stack[argument] = stack[argument].toList().copy();
        stack[argument].toList().set(element, tensor);
      }
    }
    op.op.callBoxed(stack);
    return tensors_in(stack).at(op.result);
  }
};

}  // namespace

at::Tensor combine(Operation operation, const at::Tensor& left, const at::Tensor& right, at::Tensor result) {
  const bool given = result.defined();
  if (operation == Operation::kAdd) return given ? at::add_out(result, left, right) : left.add(right);
  if (operation == Operation::kSubtract) return given ? at::sub_out(result, left, right) : left.sub(right);
  if (operation == Operation::kMultiply) return given ? at::mul_out(result, left, right) : left.mul(right);
  if (operation == Operation::kDivide) return given ? at::div_out(result, left, right) : left.div(right);
  return given ? at::maximum_out(result, left, right) : left.maximum(right);
}

Tensors tensors_in(c10::ArrayRef<c10::IValue> values) {
  Tensors tensors;
  for (const c10::IValue& value : values) {
    for (const c10::IValue& item : value.isList() ? value.toListRef() : c10::ArrayRef(value)) {
      if (item.isTensor() && item.toTensor().defined()) tensors.push_back(item.toTensor());
    }
  }
  return tensors;
}

at::Tensor evaluate(const Node& node, const Tensors& inputs) { return std::visit(Evaluate{node, inputs}, node.op); }

Tensors interpret(const Graph& graph, const Tensors& inputs, const std::function<void(Value, const Tensors&)>& watch) {
  Tensors values(graph.size());
  std::vector<int> uses = graph.count_uses();
  const auto gather = [&](const std::vector<Value>& wanted) {
    Tensors tensors;
    tensors.reserve(wanted.size());
    for (const Value value : wanted) tensors.push_back(value == kAbsent ? at::Tensor() : values[value]);
    return tensors;
  };
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    const Tensors own = node.as<Input>() != nullptr ? inputs : gather(node.inputs);
    if (watch) watch(value, own);
    values[value] = evaluate(node, own);
    for (const Value input : node.inputs) {
      if (input != kAbsent && --uses[input] == 0) values[input].reset();
    }
  }
  return gather(graph.outputs);
}

}  // namespace ddim::graph
