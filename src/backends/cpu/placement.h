#pragma once

#include <map>

#include "backends/cpu/arena.h"
#include "backends/cpu/program.h"

namespace ddim::cpu {

/// A slot, and the claim that keeps other values out of it.
struct Place : Slot {
  Arena::Lease lease{};
};

/// While a graph is compiled, this decides where its values lie, and copies one that lies wrongly for its user.
class Placement {
 public:
  Placement(const graph::Graph& graph, Routine& routine, Pool& constants)
      : graph_(graph), routine_(routine), constants_(constants) {}

  Place allocate(const graph::Layout& layout, at::ScalarType type = at::kFloat);
  Place constant(const at::Tensor& tensor);
  /// A constant gets its place when it is first asked for.
  const Place& of(graph::Value value);
  void set(graph::Value value, Place place) { places_[value] = std::move(place); }
  void release(graph::Value value) { places_.erase(value); }

  /// Adds a task to the routine. It may touch what has a place now.
  void emit(Task task);
  void copy(const Slot& from, const Slot& to);
  /// Copies a prelude's result to where it outlasts the arena.
  Slot keep(const Slot& result, Address::Space space);
  /// The value laid out just so, apart from its offset.
  Place laid_out(const Place& place, const graph::Layout& layout);
  /// The value with its channels side by side and its pixels evenly spaced.
  Place as_map(graph::Value value);

  int64_t frame_bytes() const;

 private:
  const graph::Graph& graph_;
  Routine& routine_;
  Pool& constants_;
  Arena arena_;
  std::map<graph::Value, Place> places_;
};

}  // namespace ddim::cpu
