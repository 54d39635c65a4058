#pragma once

#include "graph/graph.h"

namespace ddim::graph {

/// Adds float nodes to a graph, working out their shapes. What depends on constants alone is computed at once.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Value add(Op op, std::vector<Value> inputs, Shape shape);
  Value constant(const at::Tensor& tensor);
  Value scalar(double number);

  Value view(Value value, const Layout& layout);
  Value reshape(Value value, const Shape& shape);
  Value permute(Value value, const Shape& order);
  /// Swaps the last two axes of a batch of matrices.
  Value transpose(Value matrices);
  Value narrow(Value value, int64_t axis, int64_t start, int64_t length);
  Value broadcast(Value value, const Shape& shape);

  Value arithmetic(Operation operation, Value left, Value right);
  /// An absent operand counts as 0 in a sum and 1 in a product.
  Value sum(Value left, Value right);
  Value product(Value left, Value right);

  Value join(const std::vector<Value>& parts, int64_t axis);

  /// Of a map or a volume.
  Value normalise(Value map, const Norm& norm);
  /// Of a map or a volume, with a sweep for each axis after the channels. A linear layer's weight needs none.
  Value convolve(Value map, const at::Tensor& weight, Value bias, std::span<const Sweep> sweeps = {});
  Value matmul(Value left, Value right);
  Value attention(Value query, Value key, Value value, float scale);

  const Shape& shape(Value value) const { return graph_[value].shape; }
  at::ScalarType type(Value value) const { return graph_[value].type; }
  /// Undefined unless the value is a constant.
  at::Tensor constant_of(Value value) const;
  /// A constant that has one element.
  std::optional<double> scalar_of(Value value) const;

 private:
  Graph& graph_;
};

bool is_map(const Shape& shape);
bool is_volume(const Shape& shape);
/// The shape of a volume as a map, or a map's own.
Shape stacked(const Shape& shape);

}  // namespace ddim::graph
