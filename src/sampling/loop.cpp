#include "ddim/sampling/loop.h"

#include <ATen/ops/stack.h>

#include <map>

#include "base/finite.h"
#include "base/transfer.h"
#include "sampling/blend.h"
#include "sampling/refinement.h"

namespace ddim {
namespace {

using Key = std::pair<size_t, Term::Of>;

std::map<Key, size_t> last_uses(const Plan& plan) {
  std::map<Key, size_t> last;
  for (size_t i = 0; i < plan.size(); ++i) {
    for (const Term& term : plan[i].terms) last[{term.step, term.of}] = i;
  }
  return last;
}

size_t end_of_refinements(const Plan& plan, size_t i) {
  while (i < plan.size() && plan[i].tolerance != 0) ++i;
  return i;
}

// Asking a GPU would make the host wait for it, so there the answers are kept and read all at once.
class FiniteCheck {
 public:
  explicit FiniteCheck(const Plan& plan) : plan_(plan) {}

  void add(size_t step, const at::Tensor& values) {
    if (values.is_cpu() && all_finite(values)) return;
    steps_.push_back(step);
    sums_.push_back(finiteness_of(values));
    if (values.is_cpu()) settle();
  }

  void settle() {
    if (sums_.empty()) return;
    const at::Tensor sums = at::stack(sums_).cpu();
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (std::isfinite(sums.const_data_ptr<double>()[i])) continue;
      throw NotFinite(
          "values stopped being finite at step {} of {} (timestep {}); check the model's weights and schedule",
          steps_[i] + 1, plan_.size(), plan_[steps_[i]].timestep);
    }
    steps_.clear();
    sums_.clear();
  }

 private:
  const Plan& plan_;
  std::vector<size_t> steps_;
  std::vector<at::Tensor> sums_;
};

}  // namespace

at::Tensor run_plan(const Plan& plan, at::Tensor x, const LoopHooks& hooks) {
  const std::map<Key, size_t> last_use = last_uses(plan);
  const auto clamped = [&](const at::Tensor& values) { return hooks.clamp ? hooks.clamp(values) : values; };
  std::map<Key, at::Tensor> seen;
  std::optional<Refinement> refinement;
  FiniteCheck finite(plan);
  for (size_t i = 0; i < plan.size(); ++i) {
    const Step& step = plan[i];
    const Estimate estimate = hooks.denoise(x, step);
    finite.add(i, estimate.x0);  // Before the clamp, which would hide an infinity.
    seen[{i, Term::Of::kState}] = x;
    seen[{i, Term::Of::kRawX0}] = estimate.x0;
    StepReport report{.index = i, .before = x, .x0 = estimate.x0, .after = {}};
    if (last_use.contains({i, Term::Of::kClampedX0}))
      seen[{i, Term::Of::kClampedX0}] = report.x0 = clamped(estimate.x0);

    Blend next;
    for (const Term& term : step.terms) next.add(term.weight, seen.at({term.step, term.of}));
    if (step.noise != 0)
      next.add(step.noise, step.learned ? hooks.draw_noise().mul(estimate.deviation) : hooks.draw_noise());
    if (step.learned || i + 1 == plan.size()) finite.add(i, next.sum());
    x = step.clamps ? clamped(next.sum()) : next.sum();

    if (step.tolerance != 0) {
      // Whether to make another call depends on the values, so here alone the host waits for a device.
      finite.settle();
      const at::Device device = x.device();
      const at::Tensor guess = report.before.cpu();
      if (!refinement) refinement.emplace(guess);
      x = refinement->advance(guess, x.cpu(), step.tolerance);
      if (const size_t last = end_of_refinements(plan, i) - 1; i == last || refinement->has_stopped()) {
        x = refinement->result();
        for (int64_t row = 0; hooks.observe_refinement && row < x.size(0); ++row)
          hooks.observe_refinement(row, refinement->report(row));
        refinement.reset();
        i = last;
      }
      x = on_device(x, device);
    }
    report.after = x;
    std::erase_if(seen,
                  [&](const auto& entry) { return !last_use.contains(entry.first) || last_use.at(entry.first) <= i; });
    if (hooks.observe) hooks.observe(report);
  }
  finite.settle();
  return x;
}

}  // namespace ddim
