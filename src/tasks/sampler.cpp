#include "ddim/sampler.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include <mutex>

#include "ddim/error.h"
#include "ddim/loop.h"
#include "io/picture.h"
#include "sampling/denoiser.h"
#include "sampling/finite.h"
#include "sampling/noise.h"
#include "tasks/workers.h"

namespace ddim {
namespace {

at::Tensor rows_of(const at::Tensor& array, std::span<const int64_t> indices) {
  const at::Tensor rows =
      array.index_select(0, at::tensor(at::IntArrayRef(indices.data(), indices.size())).clamp_max(array.size(0) - 1));
  return rows.scalar_type() == at::kBool ? rows : rows.to(rows.is_floating_point() ? at::kFloat : at::kLong);
}

Conditioning conditioning_of(const Images& images, std::span<const int64_t> indices) {
  Conditioning conditioning;
  if (!images.classes.empty()) conditioning.labels = at::tensor(images.labels(indices));
  for (const at::Tensor& condition : images.conditions) conditioning.conditions.push_back(rows_of(condition, indices));
  return conditioning;
}

// Always the same noise, so that how a model is run never depends on the seed.
at::Tensor example_sample(const Shape& shape) { return ImageNoise(0, std::array<int64_t, 1>{}, shape).draw(); }

Example example_for(const Model& model, const Images& images) {
  const Example example{network_inputs(model.training, example_sample(model.training.shape),
                                       model.training.train_steps / 2, conditioning_of(images, {&images.first, 1})),
                        images.classes.empty() ? 1 : 2};
  const auto given = static_cast<int>(example.inputs.size());
  if (given < model.module.min_inputs) {
    throw UsageError("{} takes {} inputs, not {}; give its label with --class, or other inputs with --condition",
                     model.name, model.module.min_inputs, given);
  }
  if (given > model.module.max_inputs) {
    throw UsageError(
        "{} takes {} inputs, not {}; it must be forward(x, t), with one more input for --class and each --condition",
        model.name, model.module.max_inputs, given);
  }
  return example;
}

std::string input_kinds(const Images& images) {
  const Conditioning conditioning = conditioning_of(images, {&images.first, 1});
  std::string kinds = conditioning.labels.defined() ? "label" : "";
  for (const at::Tensor& row : conditioning.conditions) kinds += c10::str(row.scalar_type(), row.sizes());
  return kinds;
}

at::Tensor decode(const Engine& decoder, int threads, const at::Tensor& latents) {
  const Network network = decoder.open(threads);
  std::vector<at::Tensor> parts;
  for (const at::Tensor& part : latents.split(decoder.batch)) parts.push_back(network({part}));
  at::Tensor pictures = at::cat(parts);
  if (!all_finite(pictures)) throw Error("values stopped being finite in the decoder; check its weights");
  return pictures;
}

}  // namespace

Sampler::Sampler(Model model, const Images& images, const EngineOptions& options, const Notify& notify,
                 std::optional<Module> decoder)
    : model_name_(model.name), model_hash_(model.hash), training_(model.training), input_kinds_(input_kinds(images)) {
  const Example example = example_for(model, images);
  engine_ = make_engine(std::move(model.module), example, options, notify);
  Shape with_variance = training_.shape;
  with_variance[0] *= 2;
  if (engine_.answer_shape != training_.shape && engine_.answer_shape != with_variance) {
    throw Error("the model answers a sample of shape {} with shape {}; check --shape", fmt::join(training_.shape, "x"),
                fmt::join(engine_.answer_shape, "x"));
  }
  if (decoder) {
    decoder_ =
        within("--decoder", [&] { return make_engine(std::move(*decoder), {{example.inputs[0]}}, options, notify); });
  }
}

bool Sampler::takes(const Images& images) const { return input_kinds(images) == input_kinds_; }

bool Sampler::makes_pictures() const { return is_picture(output_shape()) && (decoder_ || !training_.latent); }

ModelTraits Sampler::traits() const {
  return {.makes_pixels = !decoder_ && makes_pictures(), .learns_variance = engine_.answer_shape != training_.shape};
}

void Sampler::stream(const Plan& plan, const Images& images, std::span<const int64_t> indices, const Receiver& receive,
                     const Progress& progress, const Watcher& watch) const {
  std::mutex reporting;
  double calls_done = 0;
  const bool guide = images.guidance != 1 && training_.null_class;
  const int64_t batch = std::max<int64_t>(engine_.batch / (guide ? 2 : 1), 1);
  for_each_batch(engine_, std::ssize(indices), batch, [&](const Worker& worker, int64_t first, int64_t size) {
    const std::span<const int64_t> own = indices.subspan(first, size);
    ImageNoise noise(images.seed, own, training_.shape);
    // Drawn even when it is replaced, so that a step's noise never repeats it.
    at::Tensor x = noise.draw();
    if (images.noise.defined()) x = rows_of(images.noise, own);

    const Network network =
        guide ? guided(worker.network, *training_.null_class, images.guidance, training_.shape[0]) : worker.network;
    x = run_plan(plan, x,
                 {.denoise = make_denoiser(network, training_, conditioning_of(images, own)),
                  .clamp = [&](const at::Tensor& x0) { return clamp_estimate(training_, x0); },
                  .draw_noise = [&] { return noise.draw(); },
                  .observe =
                      [&](size_t step, const at::Tensor& state) {
                        if (watch) watch(own, step, state);
                        if (!progress) return;
                        const std::scoped_lock lock(reporting);
                        calls_done += static_cast<double>(size);
                        progress(calls_done / static_cast<double>(indices.size() * plan.size()));
                      }});
    receive(own, decoder_ ? decode(*decoder_, worker.threads, x) : x);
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

}  // namespace ddim
