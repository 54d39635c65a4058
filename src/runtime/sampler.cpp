#include "ddim/runtime/sampler.h"

#include <ATen/ops/empty.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include <mutex>

#include "base/aten_threads.h"
#include "base/finite.h"
#include "base/shapes.h"
#include "ddim/base/error.h"
#include "io/picture.h"
#include "runtime/encoder.h"
#include "runtime/probes.h"
#include "sampling/batch.h"
#include "sampling/checks.h"

namespace ddim {
namespace {

void require_input_count(const Module& denoiser, const Example& example) {
  const auto given = static_cast<int>(example.inputs.size());
  if (given < denoiser.min_inputs) {
    throw UsageError("{} takes {} inputs, not {}; give its label with `class`, or other inputs with `conditions`",
                     denoiser.identity.name, denoiser.min_inputs, given);
  }
  if (given > denoiser.max_inputs) {
    throw UsageError(
        "{} takes {} inputs, not {}; it must be forward(x, t), with one more input for `class` and each `conditions`",
        denoiser.identity.name, denoiser.max_inputs, given);
  }
}

// Adds up the calls that several workers make, and tells the share that is done.
class CallCounter {
 public:
  CallCounter(const Progress& progress, size_t all) : progress_(progress), all_(all) {}

  void add(size_t calls) {
    if (!progress_ || calls == 0) return;
    const std::scoped_lock lock(mutex_);
    done_ += calls;
    told_ = std::max(told_, done_);
    progress_(static_cast<double>(told_) / static_cast<double>(all_));
  }

  void take_back(size_t calls) {
    if (!progress_) return;
    const std::scoped_lock lock(mutex_);
    done_ -= calls;
  }

 private:
  const Progress& progress_;
  size_t all_;
  size_t done_ = 0;
  size_t told_ = 0;
  std::mutex mutex_;
};

}  // namespace

Sampler::Sampler(Model model, const Images& images, const EngineOptions& options, const Notify& notify)
    : model_(model.denoiser.identity), training_(std::move(model.training)) {
  const AtenThreads serial(1);
  check_images(training_, images.part(0, 0));
  input_kinds_ = kinds_of(images.conditioning());
  const Example example = example_for(training_, images);
  require_input_count(model.denoiser, example);
  engine_ = make_engine(std::move(model.denoiser), example, options, notify);
  Shape with_variance = training_.shape;
  with_variance[0] *= 2;
  if (engine_->answer_shape != training_.shape && engine_->answer_shape != with_variance) {
    throw Error("the model answers a sample of shape {} with shape {}; check `shape`", fmt::join(training_.shape, "x"),
                fmt::join(engine_->answer_shape, "x"));
  }
  if (model.decoder) {
    decoder_identity_ = model.decoder->identity;
    decoder_ = within(option_name("decoder"), [&] {
      return make_engine(std::move(*model.decoder), decoder_example_for(training_), options, notify);
    });
  }
  if (model.encoder) encoder_ = std::make_shared<Encoder>(std::move(*model.encoder), options);
  if (model.text_encoder) text_encoder_ = std::make_shared<Encoder>(std::move(*model.text_encoder), options);
}

bool Sampler::takes(const Images& images) const { return kinds_of(images.conditioning()) == input_kinds_; }

bool Sampler::makes_pictures() const { return is_picture(output_shape()) && (decoder_ || !training_.latent); }

void Sampler::require_pictures() const {
  if (makes_pictures()) return;
  throw UsageError("samples of shape {} are not pictures, so there is nothing to draw; give a `decoder`",
                   fmt::join(output_shape(), "x"));
}

ModelTraits Sampler::traits() const {
  return {.makes_pixels = !decoder_ && makes_pictures(), .learns_variance = engine_->answer_shape != training_.shape};
}

at::Tensor Sampler::decode(const at::Tensor& samples, int threads) const {
  if (!decoder_) return samples;
  const AtenThreads serial(1);
  at::Tensor pictures = decoder_->run({samples}, threads);
  if (!all_finite(pictures)) throw Error("values stopped being finite in the decoder; check its weights");
  return pictures;
}

at::Tensor Sampler::encode(const at::Tensor& pictures, const Notify& notify) const {
  if (!encoder_ && (decoder_ || training_.latent)) throw UsageError("the model has latents, but no encoder");
  at::Tensor samples = encoder_ ? (*encoder_)(pictures, notify) : pictures;
  if (samples.dim() == 0 || samples.sizes().slice(1) != at::IntArrayRef(training_.shape)) {
    throw UsageError("pictures of shape {} give {}, but the model needs Nx{}", fmt::join(pictures.sizes(), "x"),
                     fmt::join(samples.sizes(), "x"), fmt::join(training_.shape, "x"));
  }
  return samples;
}

at::Tensor Sampler::encode_text(const at::Tensor& tokens, const Notify& notify) const {
  if (!text_encoder_) throw UsageError("the model has no text encoder");
  return (*text_encoder_)(tokens, notify);
}

void Sampler::stream(const Plan& plan, const Images& images, std::span<const int64_t> indices, const Receiver& receive,
                     const Progress& progress, const Watcher& watch) const {
  // LibTorch's own threads would go on spinning after the check, on the cores that the engine needs.
  const AtenThreads serial(1);
  check_images(training_, images);
  if (!takes(images)) throw UsageError("the sampler was made for other kinds of labels or conditions; make another");
  CallCounter calls(progress, indices.size() * (images.edit.inversion.size() + plan.size()));
  const bool doubled = images.guidance != 1 || images.edit.source_guidance != 1;
  const int64_t most = std::max<int64_t>(engine_->batch / (doubled ? 2 : 1), 1);
  engine_->for_each_batch(std::ssize(indices), most, [&](const Worker& worker, int64_t first, int64_t size) {
    const std::span<const int64_t> own = indices.subspan(first, size);
    size_t counted = 0;
    const std::function<void(size_t)> count_calls = [&](size_t each) {
      counted += each * own.size();
      calls.add(each * own.size());
    };
    // The engine may have the batch made again.
    auto unless_done = c10::make_scope_exit([&] { calls.take_back(counted); });
    const at::Tensor x = Batch(training_, images, own, device(), worker.bind, count_calls).sample(plan, watch);
    unless_done.release();
    if (receive) receive(own, decode(x, worker.threads));
  });
}

at::Tensor Sampler::sample(const Plan& plan, const Images& images, const Progress& progress) const {
  check_range(images.first, images.count);
  at::Tensor all = at::empty(with_front(images.count, output_shape()), at::kFloat);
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
