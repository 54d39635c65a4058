#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <map>

#include "backends/fusions/fusions.h"
#include "graph/builder.h"

namespace ddim::graph {
namespace {

// Each result then starts at a multiple of 16 bytes.
constexpr int64_t kChannelUnit = 8;

// Each linear layer has made a view of its own of the tokens.
void share_views(Graph& graph) {
  std::map<Value, std::vector<Value>> views_of;
  for (Value value = 0; value < graph.size(); ++value) {
    const View* view = graph[value].as<View>();
    if (view == nullptr) continue;
    std::vector<Value>& earlier = views_of[graph[value].inputs[0]];
    const auto same = std::ranges::find_if(
        earlier, [&](Value other) { return graph[other].as<View>()->layout.same_places(view->layout); });
    same != earlier.end() ? graph.replace(value, *same) : earlier.push_back(value);
  }
  graph.tidy();
}

void join(Graph& graph, const std::vector<Value>& siblings) {
  Builder build(graph);
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  for (const Value sibling : siblings) {
    const Node& node = graph[sibling];
    weights.push_back(node.as<Convolve>()->weight);
    const Value bias = node.inputs[kBias];
    biases.push_back(bias == kAbsent ? at::zeros({node.shape[1]}, at::kFloat) : build.constant_of(bias).flatten());
  }
  Node joined = graph[siblings[0]];
  joined.shape[1] = (std::get<Convolve>(joined.op).weight = at::cat(weights)).size(0);
  joined.inputs[kBias] = build.constant(at::cat(biases));
  const Value all = graph.add(std::move(joined));
  int64_t first = 0;
  for (const Value sibling : siblings) {
    const int64_t channels = graph[sibling].shape[1];
    graph.replace(sibling, build.narrow(all, 1, first, channels));
    first += channels;
  }
}

}  // namespace

void fuse_siblings(Graph& graph) {
  share_views(graph);
  std::map<std::vector<Value>, std::vector<Value>> families;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    const auto* convolve = node.as<Convolve>();
    if (convolve == nullptr || !convolve->is_pointwise() || convolve->shortcut_parts > 0 ||
        node.varies != Varies::kByImage || node.inputs[kResidual] != kAbsent || node.shape[1] % kChannelUnit != 0)
      continue;
    std::vector<Value> inputs = node.inputs;
    const Value bias = std::exchange(inputs[kBias], kAbsent);
    if (bias != kAbsent && graph[bias].as<Constant>() == nullptr) continue;
    std::vector<Value>& family = families[inputs];
    const Convolve& eldest = family.empty() ? *convolve : *graph[family[0]].as<Convolve>();
    if (eldest.prepare == convolve->prepare && eldest.was_linear == convolve->was_linear) family.push_back(value);
  }
  for (const auto& [inputs, family] : families) {
    if (family.size() > 1) join(graph, family);
  }
  graph.tidy();
}

}  // namespace ddim::graph
