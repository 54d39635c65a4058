#pragma once

#include "ddim/backends/engine.h"
#include "io/json.h"

namespace ddim {

/// The native engine's layers with like ones added up, the costliest first. Empty for another engine.
Json layer_table(const Engine& engine);

}  // namespace ddim
