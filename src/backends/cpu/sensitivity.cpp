#include "backends/cpu/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/interpreter.h"

namespace ddim::graph {
namespace {

// Rounding errs in proportion to the largest pixel's norm times a filter's norm. This sets that against how much a
// typical output varies over the map, since a later norm may take off all the rest.
double sensitivity(const Graph& graph, const Node& node, std::vector<at::Tensor> inputs) {
  const Convolve& convolve = *node.as<Convolve>();
  Shape prepared = graph[node.parts()[0]].shape;
  prepared[1] = -1;
  inputs[kBias] = inputs[kResidual] = at::Tensor();
  const at::Tensor largest = evaluate({convolve.prepare, {}, prepared}, inputs).norm(2, {1}).max();
  const at::Tensor outputs = evaluate(node, inputs)[0].flatten(1);
  const at::Tensor spreads = outputs.size(1) > 1 ? outputs.std(1, false) : outputs.abs().squeeze(1);
  const auto ratio = largest.div(spreads.div(convolve.weight.flatten(1).norm(2, {1})).nanmedian()).item<double>();
  return std::isnan(ratio) ? 0 : ratio;
}

}  // namespace

std::vector<Value> convolutions_by_sensitivity(const Graph& graph, std::span<const std::vector<at::Tensor>> examples) {
  std::map<Value, double> worst;
  for (const std::vector<at::Tensor>& example : examples) {
    interpret(graph, example, [&](Value value, const std::vector<at::Tensor>& inputs) {
      const Node& node = graph[value];
      if (node.varies == Varies::kByImage && node.as<Convolve>() != nullptr)
        worst[value] = std::max(worst[value], sensitivity(graph, node, inputs));
    });
  }
  std::vector<Value> values;
  values.reserve(worst.size());
  for (const auto& entry : worst) values.push_back(entry.first);
  std::ranges::stable_sort(values, std::greater{}, [&](Value value) { return worst.at(value); });
  return values;
}

}  // namespace ddim::graph
