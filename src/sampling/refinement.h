#pragma once

#include "ddim/sampling/loop.h"

namespace ddim {

/// Follows a batch through a run of steps that refine a guess. Each image stops by itself, so that its result does not
/// depend on the others.
class Refinement {
 public:
  explicit Refinement(const at::Tensor& guess) : result_(guess.clone()), rows_(guess.size(0)) {}

  /// Takes a step's guess and what it made of it. Returns the next guess, which for an image that has stopped is its
  /// result.
  at::Tensor advance(const at::Tensor& guess, const at::Tensor& refined, double tolerance);

  bool has_stopped() const;

  /// For an image that did not converge, its best guess.
  const at::Tensor& result() const { return result_; }
  RefinementReport report(int64_t row) const { return rows_[row].report; }

 private:
  struct Row {
    RefinementReport report{.calls = 0, .miss = INFINITY};
    int fruitless = 0;
    bool stopped = false;
    // Of the last few rounds: what each guess missed by, in double, and what the step made of it.
    std::vector<at::Tensor> misses{};
    std::vector<at::Tensor> refined{};
  };

  at::Tensor result_;
  std::vector<Row> rows_;
};

}  // namespace ddim
