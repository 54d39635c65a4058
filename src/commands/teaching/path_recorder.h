#pragma once

#include "ddim/runtime/sampler.h"

namespace ddim {

/// Keeps the states and the estimates of x0 that a run of consecutive images passes through.
class PathRecorder {
 public:
  /// `steps` are rising indices of the plan, and end with its last.
  PathRecorder(const Sampler& sampler, int64_t first, int64_t count, std::vector<size_t> steps);

  std::vector<int64_t> indices() const;
  const std::vector<size_t>& steps() const { return steps_; }
  Watcher watcher() const;

  /// A row for each of the steps and one for the result, and in it a sample for each image.
  const at::Tensor& states() const { return states_; }
  const at::Tensor& estimates() const { return estimates_; }

 private:
  int64_t first_;
  std::vector<size_t> steps_;
  at::Tensor states_;
  at::Tensor estimates_;
};

/// Such rows as uint8 pixels, through the sampler's decoder if it has one.
at::Tensor pixels_of_path(const at::Tensor& rows, const Sampler& sampler);

}  // namespace ddim
