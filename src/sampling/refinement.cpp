#include "sampling/refinement.h"

#include <algorithm>

namespace ddim {

at::Tensor Refinement::advance(const at::Tensor& guess, const at::Tensor& refined, double tolerance) {
  // The miss can rise for a round before it falls. It stays put where no guess reaches the target, or rounding rules.
  constexpr int kMaxFruitless = 3;
  constexpr double kProgress = 0.95;
  at::Tensor next = refined.clone();
  for (int64_t i = 0; i < std::ssize(rows_); ++i) {
    Row& row = rows_[i];
    if (!row.stopped) {
      const double miss =
          std::sqrt(refined[i].sub(guess[i]).to(at::kDouble).square().mean().item<double>()) / tolerance;
      ++row.report.calls;
      row.fruitless = miss < kProgress * row.report.miss ? 0 : row.fruitless + 1;
      if (miss < row.report.miss) {
        row.report.miss = miss;
        result_[i].copy_(miss <= 1 ? refined[i] : guess[i]);
      }
      row.stopped = miss <= 1 || row.fruitless == kMaxFruitless;
    }
    if (row.stopped) next[i].copy_(result_[i]);
  }
  return next;
}

bool Refinement::has_stopped() const { return std::ranges::all_of(rows_, &Row::stopped); }

}  // namespace ddim
