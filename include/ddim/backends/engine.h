#pragma once

#include <array>
#include <string>

#include "ddim/base/module.h"
#include "ddim/base/reporter.h"

namespace ddim {

enum class EngineKind { kNative, kLibTorch };
constexpr auto names(EngineKind) { return std::array{"tuned", "libtorch"}; }

/// `kFast` multiplies in 16 bits wherever that is faster.
enum class Precision { kFloat32, kFast };
constexpr auto names(Precision) { return std::array{"float32", "fast"}; }

constexpr int kMaxThreads = 1024;

struct EngineOptions {
  EngineKind kind = EngineKind::kNative;
  Precision precision = Precision::kFloat32;
  /// Zero takes every core that the process may use.
  int threads = 0;
  /// The most images in one call. Zero lets the engine choose.
  int64_t batch = 0;
  /// Whether to time each layer.
  bool profile = false;
  /// For the same bits on older and newer x86 processors. It holds for the rest of the process.
  bool avx2_at_most = false;
};

/// One image's inputs to a network.
struct Example {
  std::vector<at::Tensor> inputs;
  /// How many, after the first, are shared by many images: the timestep and the label.
  int shared = 0;
  /// Other inputs on which to check the compiled network, the most telling first.
  std::vector<std::vector<at::Tensor>> others{};
};

struct LayerProfile {
  std::string name;
  /// For one image and call. The seconds are those of all threads together.
  double flops;
  bool native;
  double seconds;
};

/// A network made ready to run on this machine.
struct Engine {
  EngineKind kind = EngineKind::kLibTorch;
  Precision precision = Precision::kFloat32;
  /// A network for the calling thread, which works on each call with `threads` - 1 others.
  std::function<Network(int threads)> open{};
  int threads = 1;
  /// How many networks may be open at once.
  int max_workers = 1;
  int64_t batch = 1;
  /// The only batch size that a traced module takes, or zero.
  int64_t frozen_batch = 0;
  /// Of one image's answer.
  Shape answer_shape{};
  std::string instruction_set{};
  /// The native engine's layers, with their times so far.
  std::function<std::vector<LayerProfile>()> profile{};
};

/// Where the native engine cannot take the module, this says so and returns LibTorch.
Engine make_engine(Module module, const Example& example, EngineOptions options, const Notify& notify);

}  // namespace ddim
