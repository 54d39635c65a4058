#pragma once

#include <future>
#include <span>

#include "ddim/backends/engine.h"

namespace ddim {

/// LibTorch's answers to a few inputs, against which a compiled program is checked.
class AnswerKey {
 public:
  /// `answer` is that to `inputs`.
  AnswerKey(std::vector<at::Tensor> inputs, at::Tensor answer);

  /// Adds more inputs. With `threads` above 1, that many work on them in the background, one on each.
  void ask(const Network& network, std::span<const std::vector<at::Tensor>> questions, int threads);

  /// The largest error of the engine, relative to an answer's norm. Inputs on which LibTorch itself fails, or gives
  /// values that are not finite, do not count: sampling reports those, with the step.
  double error_of(const Engine& engine);

  const std::vector<std::vector<at::Tensor>>& questions() const { return questions_; }

 private:
  std::vector<std::vector<at::Tensor>> questions_;
  std::vector<at::Tensor> answers_;
  std::vector<std::future<void>> working_;
};

}  // namespace ddim
