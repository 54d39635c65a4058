#include "runtime/plan_fitting.h"

#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/stack.h>

#include <numeric>

#include "base/transfer.h"
#include "sampling/blend.h"
#include "sampling/denoiser.h"
#include "sampling/noise.h"

namespace ddim {
namespace {

// A plan under trial. Its places are indices of the converged path's timesteps.
struct Trial {
  std::vector<int64_t> places;
  std::vector<std::vector<double>> weights{};
  // The start noise, then the x0 of each call.
  std::vector<at::Tensor> basis{};
  double error = 0;
};

// `counted` is 1 for the values that matter and 0 for the others.
std::vector<double> least_squares(const std::vector<at::Tensor>& basis, const at::Tensor& target,
                                  const at::Tensor& counted = {}) {
  // Successive estimates are nearly alike, and would otherwise get huge weights of opposite signs.
  constexpr double kRidge = 1e-7;
  at::Tensor rows = at::stack(basis).flatten(1).to(at::kDouble);
  if (counted.defined()) rows = rows.mul(counted.flatten());
  const at::Tensor gram = rows.mm(rows.t());
  gram.diagonal().mul_(1 + kRidge).add_(kRidge);
  const at::Tensor weights = at::linalg_solve(gram, rows.mv(target.flatten().to(at::kDouble))).contiguous();
  return {weights.const_data_ptr<double>(), weights.const_data_ptr<double>() + weights.numel()};
}

at::Tensor blend(const std::vector<at::Tensor>& basis, const std::vector<double>& weights) {
  Blend sum;
  for (size_t i = 0; i < weights.size(); ++i) sum.add(weights[i], basis[i]);
  return sum.sum();
}

class Fitter {
 public:
  Fitter(const Sampler& sampler, Images practice, std::optional<Clip> clip, const Progress& progress)
      : sampler_(sampler),
        images_(std::move(practice)),
        converged_(converged_solver(sampler.training(), clip, sampler.traits())) {
    const at::Tensor start = ImageNoise(images_.seed, images_.indices(), sampler.training().shape).draw();
    path_.push_back(start);
    for (size_t i = 0; i < converged_.plan.size(); ++i) path_.push_back(landing_for(start.sizes(), sampler.device()));
    sampler.stream(converged_.plan, images_, images_.indices(), {}, progress,
                   [&](std::span<const int64_t> indices, const StepReport& step) {
                     start_copy(step.after, path_[step.index + 1].narrow(0, indices[0], step.after.size(0)));
                   });
  }

  FittedPlan fit(int calls, const Progress& progress) const {
    if (calls > end()) throw UsageError("`steps` {} is more than the model has; use 1 to {}", calls, end());
    constexpr std::array<int64_t, 3> kStrides{4, 2, 1};
    Trial best = complete({.places = first_places(calls), .basis = {path_[0]}});
    double searched = 0;
    for (const int64_t stride : kStrides) {
      for (int i = calls - 1; i >= 1; --i) {
        const auto report = [&] { progress(searched / static_cast<double>(kStrides.size() * (calls - 1))); };
        if (!slide(best, i, stride, report)) slide(best, i, -stride, report);
        ++searched;
      }
    }
    progress(1);
    FittedPlan plan{.timesteps = {}, .weights = best.weights, .clip = converged_.options.clip};
    for (const int64_t place : best.places) plan.timesteps.push_back(converged_.plan[place].timestep);
    return plan;
  }

 private:
  int64_t end() const { return std::ssize(converged_.plan); }
  bool clamps() const { return converged_.options.clip != Clip::kNone; }

  // A step errs by how far x0 moves times how much signal arrives. The least total has an equal root of that in each.
  std::vector<int64_t> first_places(int calls) const {
    std::vector<double> travelled{0};
    at::Tensor previous;
    for (int64_t i = 0; i < end(); ++i) {
      const double a = converged_.plan[i].alpha_bar;
      const double p = i + 1 < end() ? converged_.plan[i + 1].alpha_bar : 1;
      const double kept = std::sqrt((1 - p) / (1 - a));
      const at::Tensor x0 = path_[i + 1].sub(path_[i], kept).div(std::max(std::sqrt(p) - kept * std::sqrt(a), 1e-9));
      if (previous.defined())
        travelled.push_back(travelled.back() +
                            std::sqrt(x0.sub(previous).norm().item<double>() * (std::sqrt(p) - std::sqrt(a))));
      previous = x0;
    }
    std::vector<int64_t> places{0};
    for (int i = 1; i < calls; ++i) {
      const int64_t ideal = std::ranges::lower_bound(travelled, travelled.back() * i / calls) - travelled.begin();
      places.push_back(std::clamp(ideal, places.back() + 1, end() - calls + i));
    }
    return places;
  }

  at::Tensor estimate(const at::Tensor& x, int64_t place) const {
    Step step{.timestep = converged_.plan[place].timestep, .alpha_bar = converged_.plan[place].alpha_bar};
    step.add(clamps() ? Term::Of::kClampedX0 : Term::Of::kRawX0, 0, 1);
    Images from = images_;
    from.noise = x;
    return sampler_.sample({step}, from);
  }

  // The result is clamped, so going beyond the range costs nothing where the target is at its edge.
  void fit_result(Trial& trial) const {
    constexpr int kRounds = 4;
    const at::Tensor& target = path_.back();
    std::vector<double> weights = least_squares(trial.basis, target);
    const auto finished = [&](const at::Tensor& sum) {
      return clamps() ? clamp_estimate(sampler_.training(), sum) : sum;
    };
    for (int round = 0; clamps() && !sampler_.training().threshold && round < kRounds; ++round) {
      const at::Tensor sum = blend(trial.basis, weights);
      weights = least_squares(trial.basis, target, finished(sum).eq(sum));
    }
    // By image, so that a few that turn into another picture do not outweigh all the rest.
    trial.error =
        finished(blend(trial.basis, weights)).sub(target).flatten(1).square().mean(1).sqrt().mean().item<double>();
    trial.weights.push_back(weights);
  }

  // Makes the calls that the trial lacks. Each state is fitted along the plan's own path, so it makes up for the last.
  Trial complete(Trial trial) const {
    for (size_t i = trial.basis.size() - 1; i < trial.places.size(); ++i) {
      if (i > 0) trial.weights.push_back(least_squares(trial.basis, path_[trial.places[i]]));
      trial.basis.push_back(estimate(i > 0 ? blend(trial.basis, trial.weights.back()) : path_[0], trial.places[i]));
    }
    fit_result(trial);
    return trial;
  }

  // Moves one call by `stride` for as long as the error falls, and says whether it moved.
  bool slide(Trial& best, int index, int64_t stride, const std::function<void()>& report) const {
    for (bool moved = false;; moved = true) {
      report();
      Trial trial = best;
      const int64_t place = trial.places[index] += stride;
      if (place <= trial.places[index - 1] ||
          place >= (index + 1 < std::ssize(trial.places) ? trial.places[index + 1] : end()))
        return moved;
      trial.basis.resize(index + 1);
      trial.weights.resize(index - 1);
      trial = complete(std::move(trial));
      if (!(trial.error < best.error)) return moved;
      best = std::move(trial);
    }
  }

  const Sampler& sampler_;
  Images images_;
  Solver converged_;
  // The state before each step of the converged solver, and then its result.
  std::vector<at::Tensor> path_;
};

}  // namespace

FittedPlan fit_plan(const Sampler& sampler, const Images& practice, int calls, std::optional<Clip> clip,
                    const Reporter& reporter) {
  const Fitter fitter(sampler, practice, clip, reporter.stage("recording paths"));
  return fitter.fit(calls, reporter.stage("fitting"));
}

}  // namespace ddim
