#pragma once

#include "ddim/backends/engine.h"

namespace ddim {

/// Layers of one name, added up.
struct LayerKind : LayerProfile {
  int count;
};

/// The costliest first. Empty for an engine that does not know its layers.
std::vector<LayerKind> layer_table(const Engine& engine);

}  // namespace ddim
