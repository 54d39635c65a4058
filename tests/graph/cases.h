#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <string>

#include "ddim/base/network.h"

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

  Network network() const;
  /// How many inputs vary by step.
  int shared() const { return labelled ? 2 : 1; }
  /// Of three or more labelled images, the first two are at the ends of the schedule.
  std::vector<at::Tensor> inputs(int64_t count) const;
};

const std::vector<Case>& spelling_cases();

/// Random weights whose answers are about as large as their inputs.
at::Tensor weights(const Shape& shape);

double relative_error(const at::Tensor& found, const at::Tensor& expected);

}  // namespace ddim
