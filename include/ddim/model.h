#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ddim/network.h"
#include "ddim/reporter.h"
#include "ddim/training.h"

namespace ddim {

/// A network as LibTorch runs it.
struct Module {
  Network forward;
  /// The same network, made faster at a cost in start-up time.
  std::function<Network()> optimize;
  /// How many tensors `forward` takes.
  int min_inputs = 0;
  int max_inputs = 0;
  /// Of its weights, as they are stored.
  int64_t bytes = 0;
  /// Of all that defines it. Empty if that is unknown.
  std::string hash{};
  /// Why watching one call would not reveal what every call does. Empty if it would.
  std::string untraceable{};
  /// Whether it has a batch norm without stored statistics, through which images may affect each other.
  bool normalises_by_batch = false;
  /// Batch sizes that a trace may have frozen in, likeliest first.
  std::vector<int64_t> suspected_batches{};
};

/// What a record keeps of a model or another file.
struct Identity {
  /// With no private path in it.
  std::string name{};
  std::string hash{};
};

struct Model {
  Identity identity;
  Training training{};
  Module module{};
  /// For a diffusers model, the flags that give the images of its DDIM and DDPM schedulers.
  std::vector<std::string> diffusers_flags{};
  /// Whether loading it again would read the same files, unchanged.
  std::function<bool()> is_current = [] { return true; };
};

/// `source` is a bundled model's name, a TorchScript file, a diffusers folder or a name on the Hugging Face Hub.
Model load_model(const std::string& source, const TrainingOverrides& overrides = {}, const Reporter& reporter = {});

}  // namespace ddim
