#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "ddim/base/module.h"
#include "ddim/base/reporter.h"
#include "ddim/models/overrides.h"
#include "ddim/sampling/solver.h"

namespace ddim {

struct Model {
  /// Takes x, t, any label, and then any conditions.
  Module denoiser{};
  Training training = Training();
  /// From pictures to latents, and back.
  std::optional<Module> encoder{};
  std::optional<Module> decoder{};
  /// From a prompt's tokens to a condition.
  std::optional<Module> text_encoder{};
  /// For a diffusers model, what gives the images of its DDIM scheduler, if anything does, and of its DDPM scheduler.
  std::vector<SolverOptions> like_diffusers{};
  /// Whether loading it again would read the same files, unchanged.
  std::function<bool()> is_current = [] { return true; };
};

/// `source` is a bundled model's name, a TorchScript file, a diffusers folder or a name on the Hugging Face Hub.
Model load_model(const std::string& source, const TrainingOverrides& overrides = {}, const Reporter& reporter = {});

/// A TorchScript file, as one of a model's other parts.
Module load_module(const std::filesystem::path& path, const Notify& notify = ignore);

}  // namespace ddim
