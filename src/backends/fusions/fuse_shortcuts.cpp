#include "backends/fusions/fusions.h"
#include "graph/builder.h"

namespace ddim::graph {
namespace {

bool is_shortcut(const Node& node) {
  const Convolve& convolve = *node.as<Convolve>();
  return convolve.is_pointwise() && convolve.prepare == Prepare{} && node.inputs[kScale] == kAbsent &&
         node.inputs[kShift] == kAbsent;
}

}  // namespace

void fuse_shortcuts(Graph& graph, const std::function<bool(const Node&)>& can_run) {
  const std::vector<int> uses = graph.count_uses();
  Builder build(graph);
  for (Value value = 0; value < std::ssize(uses); ++value) {
    const Node& host = graph[value];
    const Value residual = host.as<Convolve>() != nullptr ? host.inputs[kResidual] : kAbsent;
    if (residual == kAbsent || uses[residual] != 1) continue;
    const Node& added = graph[residual];
    if (added.as<Convolve>() == nullptr || added.inputs[kResidual] != kAbsent || added.varies != Varies::kByImage ||
        added.as<Convolve>()->shortcut_parts > 0)
      continue;
    // Either of the two may have taken the other as its residual.
    const bool is_added = is_shortcut(added);
    if (!is_added && !is_shortcut(host)) continue;
    const Node& side = is_added ? added : host;
    Node fused = is_added ? host : added;
    auto& convolve = std::get<Convolve>(fused.op);
    convolve.shortcut = side.as<Convolve>()->weight;
    convolve.shortcut_parts = side.parts().size();
    convolve.was_linear |= side.as<Convolve>()->was_linear;
    fused.inputs[kResidual] = kAbsent;
    fused.inputs.insert(fused.inputs.end(), side.parts().begin(), side.parts().end());
    if (!can_run(fused)) continue;

    Value added_bias = added.inputs[kBias];
    if (const float gain = host.as<Convolve>()->residual_gain; gain != 1) {
      at::Tensor& added_weight = is_added ? convolve.shortcut : convolve.weight;
      added_weight = added_weight.mul(gain);
      if (added_bias != kAbsent) added_bias = build.product(added_bias, build.scalar(gain));
    }
    convolve.residual_gain = 1;
    fused.inputs[kBias] = build.sum(host.inputs[kBias], added_bias);
    graph[value] = std::move(fused);
  }
  graph.tidy();
}

}  // namespace ddim::graph
