#pragma once

#include <memory>

#include "backends/cpu/layers/layer.h"
#include "ddim/base/network.h"
#include "graph/graph.h"

namespace ddim::cpu {

/// Where a tensor of any type lies.
struct Slot {
  Address address;
  graph::Layout layout;
  at::ScalarType type = at::kFloat;

  Array array() const { return {address, layout}; }
  at::Tensor in(const Frame& frame) const;
};

struct Task {
  std::string name;
  /// For one image.
  double flops;
  /// False where ATen does the work.
  bool native;
  Layer run;
  Phases phases{};
};

/// Tasks that work in a frame of `bytes`.
struct Routine {
  std::vector<Task> tasks;
  /// Those that are read, by their index.
  std::vector<std::pair<int, Slot>> inputs;
  /// Contiguous.
  std::vector<Slot> outputs;
  int64_t bytes = 0;
  int64_t shared_floats = 0;
};

/// A graph compiled for this processor. Any number of threads may run it at once.
struct Program {
  /// What depends only on the timestep and label. Its frame is kept, and read by every image that has them.
  Routine by_step;
  Routine by_image;
  Pool weights;
};

struct CompileOptions {
  bool fast = false;
  /// For packing the weights.
  int threads = 1;
};

/// Takes an optimised graph, and lets go of each weight once it is packed.
std::shared_ptr<const Program> compile(graph::Graph graph, const CompileOptions& options);

}  // namespace ddim::cpu
