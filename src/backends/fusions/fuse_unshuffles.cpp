#include "backends/fusions/fusions.h"
#include "graph/passes/match.h"

namespace ddim::graph {

void fuse_unshuffles(Graph& graph) {
  for (Value value = 0; value < graph.size(); ++value) {
    Node& node = graph[value];
    auto* convolve = std::get_if<Convolve>(&node.op);
    if (convolve == nullptr || !convolve->is_pointwise() || node.shape.size() != 4) continue;
    const Node& reshape = graph[node.parts()[0]];
    if (reshape.as<View>() == nullptr || !reshape.as<View>()->layout.is_contiguous()) continue;
    const Node& permute = graph[reshape.inputs[0]];
    if (permute.as<View>() == nullptr || element_count(permute.shape) != element_count(reshape.shape)) continue;
    const Shape& map = graph[permute.inputs[0]].shape;
    if (map.size() != 4 || map[0] != 1 || element_count(map) != element_count(reshape.shape) ||
        map[2] % node.shape[2] != 0 || map[3] % node.shape[3] != 0) {
      continue;
    }
    const int64_t down = map[2] / node.shape[2];
    const int64_t across = map[3] / node.shape[3];
    const Layout unshuffle =
        Layout::contiguous({1, map[1], node.shape[2], down, node.shape[3], across}).permuted({0, 1, 3, 5, 2, 4});
    if (!permute.as<View>()->layout.same_places(unshuffle)) continue;
    convolve->window = {Sweep{.taps = down, .stride = down}, Sweep{.taps = across, .stride = across}};
    convolve->weight = convolve->weight.reshape({-1, map[1], down, across});
    node.inputs[kFirstPart] = permute.inputs[0];
  }
  graph.tidy();
}

}  // namespace ddim::graph
