#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <string>

#include "ddim/base/network.h"
#include "graph/graph.h"

namespace ddim {

constexpr int64_t kTimesteps = 100;
constexpr int64_t kLabels = 7;

/// A small network in one of the ways that people spell such things.
struct Case {
  std::string name;
  Shape shape;
  /// Takes x and a float t.
  std::function<at::Tensor(const at::Tensor&, const at::Tensor&)> forward;
  /// Whether the native engine should need ATen for none of it. Unset if either will do.
  std::optional<bool> fully_native = true;
  /// In place of `forward`: takes one image's x, whole timestep below `kTimesteps`, and label below `kLabels`.
  Network labelled{};
  /// If not empty, `labelled` also takes a condition of this shape.
  Shape condition{};

  Network network() const;
  /// As it is captured, before any pass.
  graph::Graph captured() const;
  /// Of three or more labelled images, the first two are at the ends of the schedule.
  std::vector<at::Tensor> inputs(int64_t count) const;
};

const std::vector<Case>& spelling_cases();
const Case& spelling_case(std::string_view name);

/// How many of the nodes that vary by image are of that kind.
template <class Kind>
int count_in(const graph::Graph& graph) {
  int count = 0;
  for (graph::Value value = 0; value < graph.size(); ++value)
    count += graph[value].varies == graph::Varies::kByImage && graph[value].as<Kind>();
  return count;
}

/// Random weights whose answers are about as large as their inputs.
at::Tensor weights(const Shape& shape);

double relative_error(const at::Tensor& found, const at::Tensor& expected);

}  // namespace ddim
