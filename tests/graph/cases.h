#pragma once

#include <ATen/ATen.h>

#include <optional>
#include <string>

#include "ddim/network.h"

namespace ddim {

/// A small network in one of the ways that people spell such things.
struct Case {
  std::string name;
  Shape shape;
  /// Takes x and a float t.
  std::function<at::Tensor(const at::Tensor&, const at::Tensor&)> forward;
  /// Whether the tuned engine should need ATen for none of it. Unset if either will do.
  std::optional<bool> fully_tuned = true;

  Network network() const {
    return [forward = forward](const std::vector<at::Tensor>& inputs) { return forward(inputs[0], inputs[1]); };
  }
  std::vector<at::Tensor> inputs(int64_t count) const;
};

const std::vector<Case>& spelling_cases();

/// Random weights whose answers are about as large as their inputs.
at::Tensor weights(const Shape& shape);

double relative_error(const at::Tensor& found, const at::Tensor& expected);

}  // namespace ddim
