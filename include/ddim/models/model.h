#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ddim/base/identity.h"
#include "ddim/base/module.h"
#include "ddim/base/reporter.h"
#include "ddim/sampling/solver.h"

namespace ddim {

struct Model {
  Identity identity;
  Training training{};
  Module module{};
  /// For a diffusers model, what gives the images of its DDIM scheduler, if anything does, and of its DDPM scheduler.
  std::vector<SolverOptions> like_diffusers{};
  /// Whether loading it again would read the same files, unchanged.
  std::function<bool()> is_current = [] { return true; };
};

/// `source` is a bundled model's name, a TorchScript file, a diffusers folder or a name on the Hugging Face Hub.
Model load_model(const std::string& source, const TrainingOverrides& overrides = {}, const Reporter& reporter = {});

}  // namespace ddim
