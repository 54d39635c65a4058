#include "graph/staging.h"

#include "graph/passes/passes.h"

namespace ddim::graph {

Prelude prelude_of(const Graph& graph, Varies rate) {
  std::vector<Value> values = graph.outputs;
  for (Value value = 0; value < graph.size(); ++value) {
    if (graph[value].varies == Varies::kByImage) std::ranges::copy(graph[value].inputs, std::back_inserter(values));
  }
  const auto rate_of = [&](Value value) {
    return graph[value].varies == Varies::kByLabel ? Varies::kByStep : graph[value].varies;
  };
  std::erase_if(values, [&](Value value) { return value == kAbsent || rate_of(value) != rate; });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());

  Graph own = graph;
  for (Value value = 0; value < own.size(); ++value) {
    if (own[value].varies != Varies::kNever) own[value].varies = Varies::kByImage;
  }
  own.outputs = values;
  own.tidy();
  simplify(own);
  return {std::move(own), values};
}

}  // namespace ddim::graph
