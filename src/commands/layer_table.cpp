#include "commands/layer_table.h"

#include <algorithm>

namespace ddim {

std::vector<LayerKind> layer_table(const Engine& engine) {
  std::vector<LayerKind> kinds;
  for (const LayerProfile& layer : engine.take_profile()) {
    const auto kind = std::ranges::find(kinds, layer.name, &LayerKind::name);
    if (kind == kinds.end()) {
      kinds.push_back({layer, 1});
    } else {
      kind->flops += layer.flops;
      kind->seconds += layer.seconds;
      ++kind->count;
    }
  }
  std::ranges::stable_sort(kinds, std::greater{},
                           [](const LayerKind& kind) { return std::pair(kind.seconds, kind.flops); });
  return kinds;
}

}  // namespace ddim
