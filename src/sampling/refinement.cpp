#include "sampling/refinement.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>

#include <algorithm>

#include "sampling/blend.h"

namespace ddim {
namespace {

// Anderson's acceleration: the blend of the last rounds whose misses cancel best. Taking the latest alone can drift
// away, as it does where a picture lies between two classes.
at::Tensor extrapolated(const std::vector<at::Tensor>& misses, const std::vector<at::Tensor>& refined) {
  constexpr double kRidge = 1e-6;
  const at::Tensor rows = at::stack(misses);
  const at::Tensor gram = rows.mm(rows.t());
  gram.diagonal().mul_(1 + kRidge);
  const at::Tensor weights = at::linalg_solve(gram, at::ones({rows.size(0)}, at::kDouble));
  Blend blend;
  for (int64_t i = 0; i < rows.size(0); ++i) blend.add(weights[i].div(weights.sum()).item<double>(), refined[i]);
  return blend.sum();
}

}  // namespace

at::Tensor Refinement::advance(const at::Tensor& guess, const at::Tensor& refined, double tolerance) {
  // The miss can rise for a round before it falls. It stays put where no guess reaches the target, or rounding rules.
  constexpr int kMaxFruitless = 4;
  constexpr size_t kRoundsKept = 3;
  constexpr double kProgress = 0.95;
  at::Tensor next = at::empty_like(refined);
  for (int64_t i = 0; i < std::ssize(rows_); ++i) {
    Row& row = rows_[i];
    if (!row.stopped) {
      if (row.misses.size() == kRoundsKept) {
        row.misses.erase(row.misses.begin());
        row.refined.erase(row.refined.begin());
      }
      row.refined.push_back(refined[i]);
      row.misses.push_back(refined[i].sub(guess[i]).to(at::kDouble).flatten());
      const double miss = std::sqrt(row.misses.back().square().mean().item<double>()) / tolerance;
      ++row.report.calls;
      row.fruitless = miss < kProgress * row.report.miss ? 0 : row.fruitless + 1;
      if (miss < row.report.miss) {
        row.report.miss = miss;
        result_[i].copy_(miss <= 1 ? refined[i] : guess[i]);
      }
      row.stopped = !(miss > 1) || row.fruitless == kMaxFruitless;
    }
    next[i].copy_(row.stopped ? result_[i] : extrapolated(row.misses, row.refined));
  }
  return next;
}

bool Refinement::has_stopped() const { return std::ranges::all_of(rows_, &Row::stopped); }

}  // namespace ddim
