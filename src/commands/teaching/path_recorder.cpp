#include "commands/teaching/path_recorder.h"

#include <ATen/ops/stack.h>

#include "base/transfer.h"
#include "io/picture.h"

namespace ddim {

PathRecorder::PathRecorder(const Sampler& sampler, int64_t first, int64_t count, std::vector<size_t> steps)
    : first_(first), steps_(std::move(steps)) {
  Shape shape{std::ssize(steps_) + 1, count};
  shape.insert(shape.end(), sampler.training().shape.begin(), sampler.training().shape.end());
  states_ = landing_for(shape, sampler.device());
  estimates_ = landing_for(shape, sampler.device());
}

std::vector<int64_t> PathRecorder::indices() const {
  return Images{.first = first_, .count = states_.size(1)}.indices();
}

Watcher PathRecorder::watcher() const {
  return [*this](std::span<const int64_t> indices, const StepReport& step) {
    const auto found = std::ranges::lower_bound(steps_, step.index);
    if (found == steps_.end() || *found != step.index) return;
    for (int64_t i = 0; i < std::ssize(indices) && indices[i] - first_ < states_.size(1); ++i) {
      const auto keep = [&](int64_t row, const at::Tensor& state, const at::Tensor& estimate) {
        start_copy(state[i], states_[row][indices[i] - first_]);
        start_copy(estimate[i], estimates_[row][indices[i] - first_]);
      };
      keep(found - steps_.begin(), step.before, step.x0);
      if (step.index == steps_.back()) keep(std::ssize(steps_), step.after, step.after);
    }
  };
}

at::Tensor pixels_of_path(const at::Tensor& rows, const Sampler& sampler) {
  std::vector<at::Tensor> pixels;
  for (const at::Tensor& row : rows.unbind())
    pixels.push_back(to_pixels(sampler.decode(row), sampler.training().range));
  return at::stack(pixels);
}

}  // namespace ddim
