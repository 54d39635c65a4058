#pragma once

#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// Each array is a batch of matrices with a row for each query or key. Their columns are adjacent, but for the mask's.
struct Attention {
  Array queries;
  Array keys;
  Array values;
  Array result;
  float scale;
  /// Added to the scores. It has a row for each key, whose queries are adjacent or all alike.
  std::optional<Array> mask{};
  /// Whether a query sees no key beyond its own place.
  bool causal = false;
  /// Whether int16 products may be used where they are faster.
  bool fast = false;
};

Layer attention_layer(const Attention& attention);

}  // namespace ddim::cpu
