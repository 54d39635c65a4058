#pragma once

#include <array>
#include <string>

#include "ddim/model.h"

namespace ddim {

enum class EngineKind { kTuned, kLibTorch };
constexpr auto names(EngineKind) { return std::array{"tuned", "libtorch"}; }

constexpr int kMaxThreads = 1024;

struct EngineOptions {
  EngineKind kind = EngineKind::kTuned;
  /// Zero takes every core that the process may use.
  int threads = 0;
  /// The most images in one call. Zero lets the engine choose.
  int64_t batch = 0;
};

/// One image's inputs to a network.
struct Example {
  std::vector<at::Tensor> inputs;
  /// How many, after the first, are shared by many images: the timestep and the label.
  int shared = 0;
};

/// A network made ready to run on this machine.
struct Engine {
  EngineKind kind = EngineKind::kLibTorch;
  /// A network for the calling thread, which works on each call with `threads` - 1 others.
  std::function<Network(int threads)> open{};
  int threads = 1;
  /// How many networks may be open at once.
  int max_workers = 1;
  int64_t batch = 1;
  /// Of one image's answer.
  Shape answer_shape{};
  std::string instruction_set{};
};

/// Where the tuned engine cannot take the module, this says so and returns LibTorch.
Engine make_engine(Module module, const Example& example, const EngineOptions& options, const Notify& notify);

}  // namespace ddim
