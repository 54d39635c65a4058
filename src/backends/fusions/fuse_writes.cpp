#include "backends/fusions/fusions.h"
#include "graph/passes/match.h"

namespace ddim::graph {

void fuse_writes(Graph& graph) {
  const std::vector<int> uses = graph.count_uses();
  const auto is_free = [&](Value value) { return uses[value] == 1 && graph[value].as<Convolve>() != nullptr; };
  Builder build(graph);
  // Each fused node takes the place of the arithmetic, where the next step can find it in turn.
  for (Value value = 0; value < std::ssize(uses); ++value) {
    if (const std::optional<ChannelStep> step = as_channel_step(graph, value)) {
      if (!is_free(step->map)) continue;
      Node fused = graph[step->map];
      Value& bias = fused.inputs[kBias];
      if (step->scale != kAbsent) {
        const at::Tensor scale = build.constant_of(step->scale);
        if (!scale.defined()) continue;
        auto& convolve = std::get<Convolve>(fused.op);
        if (fused.inputs[kResidual] != kAbsent) {
          if (!scale.eq(scale[0]).all().item<bool>()) continue;
          convolve.residual_gain *= scale[0].item<float>();
        }
        convolve.weight = convolve.weight.mul(scale.reshape({-1, 1, 1, 1}));
        if (bias != kAbsent) bias = build.product(bias, step->scale);
      }
      bias = build.sum(bias, step->shift);
      graph[value] = std::move(fused);
      continue;
    }
    for (int side = 1; side >= 0 && is_operation(graph[value], Operation::kAdd); --side) {
      const Value host = graph[value].inputs[side];
      const Value other = graph[value].inputs[1 - side];
      if (!is_free(host) || graph[host].inputs[kResidual] != kAbsent || graph[host].shape != graph[other].shape)
        continue;
      graph[value] = graph[host];
      graph[value].inputs[kResidual] = other;
    }
  }
  graph.tidy();
}

}  // namespace ddim::graph
