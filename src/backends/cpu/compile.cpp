#include <atomic>

#include "backends/cpu/layers/team.h"
#include "backends/cpu/lowering.h"
#include "graph/passes/passes.h"

namespace ddim::cpu {
namespace {

using graph::Graph;
using graph::Value;
using graph::Varies;

// The values that vary by step and that the work on an image reads.
std::vector<Value> step_values(const Graph& graph) {
  std::vector<Value> values = graph.outputs;
  for (Value value = 0; value < graph.size(); ++value) {
    if (graph[value].varies == Varies::kByImage) std::ranges::copy(graph[value].inputs, std::back_inserter(values));
  }
  std::erase_if(values, [&](Value value) { return value == graph::kAbsent || graph[value].varies != Varies::kByStep; });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

// A graph of its own, for which a timestep and a label are what an image is to the whole.
Graph step_graph(Graph graph, std::vector<Value> outputs) {
  for (Value value = 0; value < graph.size(); ++value) {
    if (graph[value].varies == Varies::kByStep) graph[value].varies = Varies::kByImage;
  }
  graph.outputs = std::move(outputs);
  graph.tidy();
  graph::optimise(graph);
  return graph;
}

void pack(std::vector<Unpacked>& layers, int threads) {
  for (Unpacked& layer : layers) layer.weight = layer.weight.contiguous();
  std::atomic<size_t> next = 0;
  Team(threads).run(threads, [&](int, int) {
    Pages scratch;
    for (size_t i = next++; i < layers.size(); i = next++) {
      layers[i].pack(layers[i].weight.const_data_ptr<float>(), scratch);
      layers[i].weight.reset();
    }
  });
}

}  // namespace

std::shared_ptr<const Program> compile(Graph graph, const CompileOptions& options) {
  const auto program = std::make_shared<Program>();
  Lowering lowering{program->weights};
  const std::vector<Value> shared = step_values(graph);
  program->by_step = lowering.lower(step_graph(graph, shared), {}, /*fast=*/false);
  std::map<Value, Slot> given;
  for (size_t i = 0; i < shared.size(); ++i) {
    Slot& slot = given[shared[i]] = program->by_step.outputs[i];
    if (slot.address.space == Address::Space::kImage) slot.address.space = Address::Space::kStep;
  }
  program->by_image = lowering.lower(graph, given, options.fast);
  graph = {};
  pack(lowering.unpacked, options.threads);
  return program;
}

}  // namespace ddim::cpu
