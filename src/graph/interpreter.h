#pragma once

#include "graph/graph.h"

// What each operator means, in plain ATen: the reference and the fallback for every executor.
namespace ddim::graph {

/// Into `result`, if that is defined.
at::Tensor combine(Operation operation, const at::Tensor& left, const at::Tensor& right, at::Tensor result = {});

/// An absent input is an undefined tensor.
at::Tensor evaluate(const Node& node, const std::vector<at::Tensor>& inputs);

/// The outputs of a tidy graph. `watch` sees each node's inputs.
std::vector<at::Tensor> interpret(const Graph& graph, const std::vector<at::Tensor>& inputs,
                                  const std::function<void(Value, const std::vector<at::Tensor>&)>& watch = {});

/// Those among `values`, and in their lists, in order.
std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values);

}  // namespace ddim::graph
