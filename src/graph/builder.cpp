#include "graph/builder.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/scalar_tensor.h>

#include <algorithm>

#include "graph/interpreter.h"

namespace ddim::graph {
namespace {

std::vector<Value> roles(Value bias, Value map) { return {kAbsent, kAbsent, bias, kAbsent, map}; }

}  // namespace

bool is_map(const Shape& shape) { return (shape.size() == 3 || shape.size() == 4) && shape[0] == 1; }

bool is_volume(const Shape& shape) { return shape.size() == 5 && shape[0] == 1; }

Shape stacked(const Shape& shape) {
  return is_volume(shape) ? Shape{1, shape[1], shape[2] * shape[3], shape[4]} : shape;
}

Value Builder::add(Op op, std::vector<Value> inputs, Shape shape) {
  Node node{std::move(op), std::move(inputs), std::move(shape)};
  std::vector<at::Tensor> constants;
  for (const Value input : node.inputs) {
    constants.push_back(constant_of(input));
    if (input != kAbsent && !constants.back().defined()) return graph_.add(std::move(node));
  }
  return constant(evaluate(node, constants));
}

Value Builder::constant(const at::Tensor& tensor) {
  return graph_.add({Constant{tensor}, {}, tensor.sizes().vec(), tensor.scalar_type()});
}

Value Builder::scalar(double number) { return constant(at::scalar_tensor(number, at::kFloat)); }

at::Tensor Builder::constant_of(Value value) const {
  const Constant* constant = value == kAbsent ? nullptr : graph_[value].as<Constant>();
  return constant != nullptr ? constant->tensor : at::Tensor();
}

std::optional<double> Builder::scalar_of(Value value) const {
  const at::Tensor tensor = constant_of(value);
  if (!tensor.defined() || tensor.numel() != 1 || tensor.is_complex()) return std::nullopt;
  return tensor.item<double>();
}

Value Builder::view(Value value, const Layout& layout) { return add(View{layout}, {value}, layout.sizes); }

Value Builder::reshape(Value value, const Shape& shape) { return view(value, Layout::contiguous(shape)); }

Value Builder::permute(Value value, const Shape& order) {
  return view(value, Layout::contiguous(shape(value)).permuted(order));
}

Value Builder::transpose(Value matrices) { return permute(matrices, {0, 2, 1}); }

Value Builder::narrow(Value value, int64_t axis, int64_t start, int64_t length) {
  return view(value, Layout::contiguous(shape(value)).narrowed(axis, start, length));
}

Value Builder::broadcast(Value value, const Shape& target) {
  return view(value, Layout::contiguous(shape(value)).broadcast_to(target));
}

Value Builder::arithmetic(Operation operation, Value left, Value right) {
  return add(Arithmetic{operation}, {left, right}, at::infer_size(shape(left), shape(right)));
}

Value Builder::sum(Value left, Value right) {
  return left == kAbsent || right == kAbsent ? std::max(left, right) : arithmetic(Operation::kAdd, left, right);
}

Value Builder::product(Value left, Value right) {
  return left == kAbsent || right == kAbsent ? std::max(left, right) : arithmetic(Operation::kMultiply, left, right);
}

Value Builder::join(const std::vector<Value>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  Shape joined = shape(parts[0]);
  for (const Value part : std::span(parts).subspan(1)) joined[axis] += shape(part)[axis];
  return add(Concat{axis}, parts, joined);
}

Value Builder::normalise(Value map, const Norm& norm) {
  const Shape own = stacked(shape(map));
  return reshape(add(Prepare{.norm = norm}, roles(kAbsent, reshape(map, own)), own), shape(map));
}

Value Builder::convolve(Value map, const at::Tensor& weight, Value bias, std::span<const Sweep> sweeps) {
  Shape result = shape(map);
  result[1] = weight.size(0);
  for (size_t axis = 0; axis < sweeps.size(); ++axis) result[axis + 2] = sweeps[axis].steps_over(result[axis + 2]);
  Convolve convolve{.weight = weight, .depthwise = weight.size(1) != shape(map)[1], .was_linear = weight.dim() == 2};
  if (is_volume(result)) {
    convolve.depth = sweeps[0];
    convolve.weight = weight.transpose(1, 2).flatten(1, 2);
    sweeps = sweeps.subspan(1);
  }
  std::ranges::copy(sweeps, convolve.window.begin());
  if (is_volume(result) && !convolve.is_pointwise()) convolve.slices = shape(map)[2];
  convolve.weight = convolve.weight.reshape({result[1], -1, convolve.window[0].taps, convolve.window[1].taps});
  return reshape(add(convolve, roles(bias, reshape(map, stacked(shape(map)))), stacked(result)), result);
}

Value Builder::matmul(Value left, Value right) {
  return add(MatMul{}, {left, right}, {shape(left)[0], shape(left)[1], shape(right)[2]});
}

Value Builder::attention(Value query, Value key, Value value, float scale) {
  return add(Attention{scale}, {query, key, value}, {shape(query)[0], shape(query)[1], shape(value)[2]});
}

}  // namespace ddim::graph
