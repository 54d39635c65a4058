#include "ddim/runtime/sampler.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include <mutex>

#include "backends/workers.h"
#include "base/finite.h"
#include "ddim/base/error.h"
#include "io/picture.h"
#include "runtime/probes.h"
#include "sampling/blend.h"
#include "sampling/denoiser.h"
#include "sampling/noise.h"

namespace ddim {
namespace {

Conditioning conditioning_of(const Images& images, const std::vector<int64_t>& classes,
                             std::span<const int64_t> indices) {
  Conditioning conditioning{labels_of(classes, indices)};
  for (const at::Tensor& condition : images.conditions) conditioning.conditions.push_back(rows_of(condition)(indices));
  return conditioning;
}

void require_input_count(const Model& model, const Example& example) {
  const auto given = static_cast<int>(example.inputs.size());
  if (given < model.module.min_inputs) {
    throw UsageError("{} takes {} inputs, not {}; give its label with `class`, or other inputs with `conditions`",
                     model.identity.name, model.module.min_inputs, given);
  }
  if (given > model.module.max_inputs) {
    throw UsageError(
        "{} takes {} inputs, not {}; it must be forward(x, t), with one more input for `class` and each `conditions`",
        model.identity.name, model.module.max_inputs, given);
  }
}

std::string input_kinds(const Images& images) {
  const Conditioning conditioning = conditioning_of(images, images.classes, std::array<int64_t, 1>{});
  std::string kinds = conditioning.labels.defined() ? "label" : "";
  for (const at::Tensor& row : conditioning.conditions) kinds += c10::str(row.scalar_type(), row.sizes());
  return kinds;
}

}  // namespace

Sampler::Sampler(Model model, const Images& images, const EngineOptions& options, const Notify& notify,
                 std::optional<Model> decoder)
    : model_(model.identity), training_(model.training), input_kinds_(input_kinds(images)) {
  check_images(training_, images, {});
  const Example example = example_for(training_, images);
  require_input_count(model, example);
  engine_ = make_engine(std::move(model.module), example, options, notify);
  Shape with_variance = training_.shape;
  with_variance[0] *= 2;
  if (engine_.answer_shape != training_.shape && engine_.answer_shape != with_variance) {
    throw Error("the model answers a sample of shape {} with shape {}; check `shape`", fmt::join(training_.shape, "x"),
                fmt::join(engine_.answer_shape, "x"));
  }
  if (decoder) {
    decoder_identity_ = decoder->identity;
    decoder_ = within(option_name("decoder"), [&] {
      return make_engine(std::move(decoder->module), decoder_example_for(training_), options, notify);
    });
  }
}

bool Sampler::takes(const Images& images) const { return input_kinds(images) == input_kinds_; }

bool Sampler::makes_pictures() const { return is_picture(output_shape()) && (decoder_ || !training_.latent); }

void Sampler::require_pictures() const {
  if (makes_pictures()) return;
  throw UsageError("samples of shape {} are not pictures, so there is nothing to draw; give a `decoder`",
                   fmt::join(output_shape(), "x"));
}

ModelTraits Sampler::traits() const {
  return {.makes_pixels = !decoder_ && makes_pictures(), .learns_variance = engine_.answer_shape != training_.shape};
}

at::Tensor Sampler::decode(const at::Tensor& samples, int threads) const {
  if (!decoder_) return samples;
  const c10::InferenceMode inference;
  const Network network = decoder_->open(threads > 0 ? threads : decoder_->threads);
  std::vector<at::Tensor> parts;
  for (const at::Tensor& part : samples.split(decoder_->batch)) parts.push_back(network({part}));
  at::Tensor pictures = at::cat(parts);
  if (!all_finite(pictures)) throw Error("values stopped being finite in the decoder; check its weights");
  return pictures;
}

void Sampler::stream(const Plan& plan, const Images& images, std::span<const int64_t> indices, const Receiver& receive,
                     const Progress& progress, const Watcher& watch) const {
  check_images(training_, images, indices);
  if (!takes(images)) throw UsageError("the sampler was made for other kinds of labels or conditions; make another");
  const Edit& edit = images.edit;
  std::mutex reporting;
  double calls_done = 0;
  const auto count_calls = [&](size_t calls) {
    if (!progress || calls == 0) return;
    const std::scoped_lock lock(reporting);
    calls_done += static_cast<double>(calls);
    progress(calls_done / static_cast<double>(indices.size() * (edit.inversion.size() + plan.size())));
  };
  const bool doubled = images.guidance != 1 || edit.source_guidance != 1;
  const int64_t batch = std::max<int64_t>(engine_.batch / (doubled ? 2 : 1), 1);

  for_each_batch(engine_, std::ssize(indices), batch, [&](const Worker& worker, int64_t first, int64_t size) {
    const std::span<const int64_t> own = indices.subspan(first, size);
    const auto denoiser = [&](const std::vector<int64_t>& classes, double weight) {
      return make_denoiser(
          weight != 1 ? guided(worker.network, *training_.null_class, weight, training_.shape[0]) : worker.network,
          training_, conditioning_of(images, classes, own));
    };
    // Steps that are skipped count as done.
    const auto run = [&](const Plan& steps, const at::Tensor& start, LoopHooks hooks, const Watcher& watcher) {
      size_t done = 0;
      const auto reach = [&](size_t step) { count_calls(own.size() * (step - std::exchange(done, step))); };
      hooks.observe = [&](const StepReport& step) {
        if (watcher) watcher(own, step);
        reach(step.index + 1);
      };
      at::Tensor end = run_plan(steps, start, hooks);
      reach(steps.size());
      return end;
    };
    ImageNoise noise(images.seed, own, training_.shape);
    LoopHooks hooks{.denoise = {},
                    .clamp = [&](const at::Tensor& x0) { return clamp_estimate(training_, x0); },
                    .draw_noise = [&] { return noise.draw(); },
                    .observe_refinement =
                        [&](int64_t row, RefinementReport report) {
                          if (edit.observe_refinement) edit.observe_refinement(own[row], report);
                        }};
    // Drawn even when it is replaced, so that a step's noise never repeats it.
    at::Tensor x = noise.draw();
    const auto samples_from = [&](const Rows& rows) {
      at::Tensor samples = rows(own);
      if (samples.sizes() != x.sizes()) {
        throw UsageError("noise or originals of shape {} were given for samples of shape {}",
                         fmt::join(samples.sizes(), "x"), fmt::join(x.sizes(), "x"));
      }
      return samples;
    };
    if (images.noise) x = samples_from(images.noise);
    const at::Tensor originals = edit.originals ? samples_from(edit.originals) : at::Tensor();
    if (originals.defined()) {
      x = Blend().add(std::sqrt(edit.alpha_bar), originals).add(std::sqrt(1 - edit.alpha_bar), x).sum();
      hooks.denoise = denoiser(edit.source_classes, edit.source_guidance);
      x = run(edit.inversion, x, hooks, {});
    }

    hooks.denoise = denoiser(images.classes, images.guidance);
    if (edit.mask.defined()) hooks.denoise = masked(hooks.denoise, edit.mask, originals);
    x = run(plan, x, hooks, watch);
    // The clamp and the last step's rounding must not touch them either.
    if (edit.mask.defined()) x = x.where(edit.mask, originals);
    if (receive) receive(own, decode(x, worker.threads));
  });
}

at::Tensor Sampler::sample(const Plan& plan, const Images& images, const Progress& progress) const {
  Shape shape = output_shape();
  shape.insert(shape.begin(), images.count);
  at::Tensor all = at::empty(shape, at::kFloat);
  stream(
      plan, images, images.indices(),
      [&](std::span<const int64_t> indices, const at::Tensor& samples) {
        all.narrow(0, indices[0] - images.first, samples.size(0)).copy_(samples);
      },
      progress);
  return all;
}

double distance_between(const at::Tensor& samples, const at::Tensor& others, Range range) {
  return std::sqrt(samples.sub(others).square().mean(at::kDouble).item<double>()) / (range.high - range.low);
}

}  // namespace ddim
