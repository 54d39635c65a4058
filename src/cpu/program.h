#pragma once

#include <memory>

#include "cpu/layers/layer.h"
#include "ddim/network.h"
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

struct Stage {
  std::string name;
  /// For one image.
  double flops;
  /// False where ATen does the work.
  bool tuned;
  Layer run;
};

/// A graph compiled for this processor. Any number of threads may run it at once.
struct Program {
  std::vector<Stage> stages;
  /// By their index, the inputs that are read and vary by image.
  std::vector<std::pair<int, Slot>> inputs;
  Slot output;

  /// What depends only on the timestep and label: a graph for ATen, the inputs it reads, and where its outputs go.
  graph::Graph step_graph;
  std::vector<int> step_inputs;
  std::vector<Slot> step_slots;

  int64_t image_bytes = 0;
  int64_t step_bytes = 0;
  int64_t shared_floats = 0;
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
