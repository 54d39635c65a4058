#pragma once

#include <map>

#include "backends/cpu/program.h"

namespace ddim::cpu {

/// A convolution's weights, and what packs them for its layer.
struct Unpacked {
  at::Tensor weight;
  std::function<void(const float*, Pages&)> pack;
};

/// What the routines of one program share while they are made.
struct Lowering {
  Pool& weights;
  std::vector<Unpacked> unpacked{};

  /// Turns each node that varies by image into tasks. `given` says where the values of the preludes lie, and the
  /// outputs go to `space`.
  Routine lower(const graph::Graph& graph, const std::map<graph::Value, Slot>& given, Address::Space space, bool fast);
};

}  // namespace ddim::cpu
