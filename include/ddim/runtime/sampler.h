#pragma once

#include <optional>
#include <span>

#include "ddim/backends/engine.h"
#include "ddim/models/model.h"
#include "ddim/runtime/choose_images.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/solver.h"

namespace ddim {

class Encoder;

/// A model that is ready to make images. It stays warm between calls, and several threads may call it at once.
class Sampler {
 public:
  /// `images` shows which inputs the model takes; others of the same kind can be made too. `notify` may be called for
  /// as long as the sampler lives.
  Sampler(Model model, const Images& images, const EngineOptions& options = {}, const Notify& notify = ignore);

  const Identity& model() const { return model_; }
  /// Empty if there is none.
  const Identity& decoder() const { return decoder_identity_; }
  const Training& training() const { return training_; }
  /// The denoiser's.
  const Engine& engine() const { return *engine_; }
  at::Device device() const { return engine_->hardware.device; }
  ModelTraits traits() const;
  bool makes_pictures() const;
  void require_pictures() const;
  /// Whether their labels and conditions are of the kind that it was made for.
  bool takes(const Images& images) const;
  /// Of one finished sample.
  const Shape& output_shape() const { return decoder_ ? decoder_->answer_shape : training_.shape; }

  /// Makes those of the images whose indices are listed. Any of the three callbacks may be empty.
  void stream(const Plan& plan, const Images& images, std::span<const int64_t> indices, const Receiver& receive,
              const Progress& progress = {}, const Watcher& watch = {}) const;

  /// Makes all the images, in order.
  at::Tensor sample(const Plan& plan, const Images& images, const Progress& progress = {}) const;

  /// What `stream` does with a finished state. Without a decoder, that is nothing. Zero threads means all.
  at::Tensor decode(const at::Tensor& samples, int threads = 0) const;

  /// Pictures as samples of the model. Without an encoder, that is the pictures themselves.
  at::Tensor encode(const at::Tensor& pictures, const Notify& notify = ignore) const;

  /// Rows of tokens as a condition.
  at::Tensor encode_text(const at::Tensor& tokens, const Notify& notify = ignore) const;

 private:
  Identity model_;
  Identity decoder_identity_;
  Training training_;
  std::shared_ptr<const Engine> engine_;
  std::shared_ptr<const Engine> decoder_;
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Encoder> text_encoder_;
  std::string input_kinds_;
};

/// The root of the mean squared difference, on a scale where the data's range is 1.
double distance_between(const at::Tensor& samples, const at::Tensor& others, Range range);

}  // namespace ddim
