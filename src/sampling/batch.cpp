#include "sampling/batch.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/shapes.h"
#include "base/transfer.h"
#include "ddim/base/error.h"
#include "sampling/blend.h"
#include "sampling/denoiser.h"

namespace ddim {
namespace {

Conditioning negative_of(const Conditioning& positive, Conditioning negative, std::optional<int64_t> null_class) {
  if (!negative.labels && positive.labels)
    negative.labels = null_class ? Rows(at::full({1}, *null_class, at::kLong)) : positive.labels;
  if (negative.conditions.empty()) negative.conditions = positive.conditions;
  return negative;
}

}  // namespace

Batch::Batch(const Training& training, const Images& images, std::span<const int64_t> indices, at::Device device,
             const Bind& bind, const std::function<void(size_t)>& count_calls)
    : training_(training),
      images_(images),
      indices_(indices),
      device_(device),
      bind_(bind),
      count_calls_(count_calls),
      noise_(images.seed, indices, training.shape) {
  for (const int64_t index : indices) rows_.push_back(index - images.first);
}

at::Tensor Batch::sample(const Plan& plan, const Watcher& watch) {
  const Edit& edit = images_.edit;
  // Drawn even when it is replaced, so that a step's noise never repeats it.
  at::Tensor x = noise_.draw();
  if (images_.noise) x = samples_from(images_.noise);
  const at::Tensor originals = edit.originals ? samples_from(edit.originals) : at::Tensor();
  if (originals.defined())
    x = Blend().add(std::sqrt(edit.alpha_bar), originals).add(std::sqrt(1 - edit.alpha_bar), x).sum();
  if (!edit.inversion.empty()) {
    const Images source{.first = images_.first, .classes = edit.source_classes, .conditions = images_.conditions};
    x = follow(edit.inversion, x, denoiser_for(source.conditioning(), edit.source_guidance), {});
  }
  const Denoiser denoise = denoiser_for(images_.conditioning(), images_.guidance);
  if (!edit.mask.defined()) return follow(plan, x, denoise, watch);
  // The clamp and the last step's rounding must not touch what is kept either.
  return follow(plan, x, masked(denoise, on_device(edit.mask, device_), on_device(originals, device_)), watch)
      .where(edit.mask, originals);
}

std::vector<at::Tensor> Batch::inputs_of(const Conditioning& conditioning) const {
  std::vector<at::Tensor> inputs;
  if (conditioning.labels) inputs.push_back(conditioning.labels(rows_));
  for (const Rows& condition : conditioning.conditions) inputs.push_back(condition(rows_));
  for (const at::Tensor& input : inputs) {
    if (input.dim() == 0 || input.size(0) != std::ssize(rows_))
      throw UsageError("a function gave shape {} for {} rows", fmt::join(input.sizes(), "x"), rows_.size());
  }
  return inputs;
}

Denoiser Batch::denoiser_for(const Conditioning& conditioning, double guidance) const {
  std::vector<at::Tensor> inputs = inputs_of(conditioning);
  if (guidance == 1) return make_denoiser(bind_(inputs), training_, training_.train_steps);
  const std::vector<at::Tensor> negative = inputs_of(negative_of(conditioning, images_.negative, training_.null_class));
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = at::cat({inputs[i], negative[i]});
  return make_denoiser(guided(bind_(inputs), guidance, training_.shape[0]), training_, training_.train_steps);
}

at::Tensor Batch::samples_from(const Rows& rows) const {
  at::Tensor samples = rows(rows_);
  const Shape shape = with_front(std::ssize(rows_), training_.shape);
  if (samples.sizes() != at::IntArrayRef(shape)) {
    throw UsageError("noise or originals of shape {} were given for samples of shape {}",
                     fmt::join(samples.sizes(), "x"), fmt::join(shape, "x"));
  }
  return samples;
}

at::Tensor Batch::follow(const Plan& plan, const at::Tensor& start, const Denoiser& denoise, const Watcher& watch) {
  size_t done = 0;
  const auto reach = [&](size_t step) { count_calls_(step - std::exchange(done, step)); };
  const auto observe = [&](const StepReport& step) {
    if (watch) watch(indices_, step);
    reach(step.index + 1);
  };
  const auto observe_refinement = [&](int64_t row, RefinementReport report) {
    if (images_.edit.observe_refinement) images_.edit.observe_refinement(indices_[row], report);
  };
  const at::Tensor end = run_plan(plan, on_device(start, device_),
                                  {.denoise = denoise,
                                   .clamp = [&](const at::Tensor& x0) { return clamp_estimate(training_, x0); },
                                   .draw_noise = [&] { return on_device(noise_.draw(), device_); },
                                   .observe = observe,
                                   .observe_refinement = observe_refinement});
  reach(plan.size());
  return end.cpu();
}

}  // namespace ddim
