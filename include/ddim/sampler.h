#pragma once

#include <optional>
#include <span>

#include "ddim/engine.h"
#include "ddim/images.h"
#include "ddim/solver.h"

namespace ddim {

/// Takes finished samples, in any order and from several threads at once.
using Receiver = std::function<void(std::span<const int64_t> indices, const at::Tensor& samples)>;

/// Sees the state after each step, in the same way.
using Watcher = std::function<void(std::span<const int64_t> indices, size_t step, const at::Tensor& x)>;

/// A model that is ready to make images.
class Sampler {
 public:
  /// `images` shows which inputs the model takes; others of the same kind can be made too.
  /// A decoder turns finished latents into pictures.
  Sampler(Model model, const Images& images, const EngineOptions& options, const Notify& notify,
          std::optional<Module> decoder = {});

  const std::string& model_name() const { return model_name_; }
  const std::string& model_hash() const { return model_hash_; }
  const Training& training() const { return training_; }
  const Engine& engine() const { return engine_; }
  ModelTraits traits() const;
  bool makes_pictures() const;
  /// Whether their labels and conditions are of the kind that it was made for.
  bool takes(const Images& images) const;
  /// Of one finished sample.
  const Shape& output_shape() const { return decoder_ ? decoder_->answer_shape : training_.shape; }

  /// Makes those of the images whose indices are listed.
  void stream(const Plan& plan, const Images& images, std::span<const int64_t> indices, const Receiver& receive,
              const Progress& progress = {}, const Watcher& watch = {}) const;

  /// Makes all the images, in order.
  at::Tensor sample(const Plan& plan, const Images& images, const Progress& progress = {}) const;

 private:
  std::string model_name_;
  std::string model_hash_;
  Training training_;
  Engine engine_;
  std::optional<Engine> decoder_;
  std::string input_kinds_;
};

}  // namespace ddim
