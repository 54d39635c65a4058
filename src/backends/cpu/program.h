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
  /// The bytes of a frame that it may touch.
  std::vector<Span> in_use{};
};

/// Tasks that work in a frame of `bytes`.
struct Routine {
  std::vector<Task> tasks;
  /// Those that are read, by their index.
  std::vector<std::pair<int, Slot>> inputs;
  /// Those of the work on an image are contiguous. A prelude's lie in a space of their own, of `kept_bytes`.
  std::vector<Slot> outputs;
  int64_t bytes = 0;
  int64_t kept_bytes = 0;
  int64_t shared_floats = 0;
};

/// A graph compiled for this processor. Any number of threads may run it at once.
struct Program {
  Routine by_step;
  Routine by_request;
  Routine by_image;
  Pool weights;
};

struct CompileOptions {
  bool fast = false;
  /// For packing the weights.
  int threads = 1;
};

/// Takes a graph after `fuse_convolutions`, and lets go of each weight once it is packed.
std::shared_ptr<const Program> compile(graph::Graph graph, const CompileOptions& options);

}  // namespace ddim::cpu
