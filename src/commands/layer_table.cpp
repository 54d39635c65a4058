#include "commands/layer_table.h"

#include <algorithm>

namespace ddim {

Json layer_table(const Engine& engine) {
  std::vector<std::pair<LayerProfile, int>> kinds;
  for (const LayerProfile& layer : engine.profile ? engine.profile() : std::vector<LayerProfile>{}) {
    const auto kind = std::ranges::find_if(kinds, [&](const auto& known) { return known.first.name == layer.name; });
    if (kind == kinds.end()) {
      kinds.emplace_back(layer, 1);
    } else {
      kind->first.flops += layer.flops;
      kind->first.seconds += layer.seconds;
      ++kind->second;
    }
  }
  std::ranges::stable_sort(kinds, std::greater{},
                           [](const auto& kind) { return std::pair(kind.first.seconds, kind.first.flops); });
  Json table = Json::array();
  for (const auto& [kind, count] : kinds) {
    table.push_back({{"name", kind.name},
                     {"count", count},
                     {"flops", kind.flops},
                     {"tuned", kind.native},
                     {"seconds", kind.seconds}});
  }
  return table;
}

}  // namespace ddim
