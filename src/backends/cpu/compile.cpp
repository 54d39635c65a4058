#include <atomic>

#include "backends/cpu/layers/team.h"
#include "backends/cpu/lowering.h"
#include "backends/fusions/fusions.h"
#include "base/mapped_memory.h"
#include "graph/passes/passes.h"
#include "graph/staging.h"

namespace ddim::cpu {
namespace {

using graph::Graph;
using graph::Value;
using graph::Varies;

void pack(std::vector<Unpacked>& layers, int threads) {
  for (Unpacked& layer : layers) layer.weight = layer.weight.contiguous();
  std::atomic<size_t> next = 0;
  Team(threads).run(threads, [&](int, int) {
    Pages scratch;
    for (size_t i = next++; i < layers.size(); i = next++) {
      layers[i].pack(layers[i].weight.const_data_ptr<float>(), scratch);
      let_go_of_pages(std::exchange(layers[i].weight, {}));
    }
  });
}

}  // namespace

std::shared_ptr<const Program> compile(Graph graph, const CompileOptions& options) {
  const auto program = std::make_shared<Program>();
  Lowering lowering{program->weights};
  std::map<Value, Slot> given;
  // A prelude runs seldom, so it stays in float32.
  const auto lower_prelude = [&](Varies rate, Address::Space space) {
    graph::Prelude prelude = graph::prelude_of(graph, rate);
    graph::fuse_convolutions(prelude.graph);
    Routine routine = lowering.lower(prelude.graph, {}, space, /*fast=*/false);
    for (size_t i = 0; i < prelude.values.size(); ++i) given[prelude.values[i]] = routine.outputs[i];
    return routine;
  };
  program->by_step = lower_prelude(Varies::kByStep, Address::Space::kStep);
  program->by_request = lower_prelude(Varies::kByRequest, Address::Space::kRequest);
  program->by_image = lowering.lower(graph, given, Address::Space::kImage, options.fast);
  graph = {};
  pack(lowering.unpacked, options.threads);
  return program;
}

}  // namespace ddim::cpu
