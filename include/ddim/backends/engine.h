#pragma once

#include <array>
#include <memory>
#include <string>

#include "ddim/base/network.h"

namespace ddim {

/// The native engine runs ddim's own kernels.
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

struct LayerProfile {
  std::string name;
  /// For one image and call. The seconds are those of all threads together.
  double flops;
  /// False where ATen does the work.
  bool native;
  double seconds;
};

struct EngineFacts {
  EngineKind kind = EngineKind::kLibTorch;
  Precision precision = Precision::kFloat32;
  std::string instruction_set{};
  int threads = 1;
  /// How many workers one caller's images may be shared among.
  int max_workers = 1;
  /// The most images in one call.
  int64_t batch = 1;
  /// Of one image's answer.
  Shape answer_shape{};
};

/// One thread's use of an engine.
struct Worker {
  /// Gives the network with its last inputs fixed, for as long as the worker lasts. What depends on those alone is
  /// computed once.
  std::function<Network(const std::vector<at::Tensor>& fixed)> bind;
  /// How many work on each of its calls.
  int threads;
};

class Helpers;

/// A network that a back end has made ready. It keeps its threads and memory between calls, and any number of callers
/// may use it at once.
class Engine : public EngineFacts {
 public:
  explicit Engine(EngineFacts facts);
  virtual ~Engine();

  /// Makes the calling thread a worker while `use` runs, with LibTorch there set up as the engine needs it.
  virtual void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const = 0;

  /// The layers, with their times since it was last asked. Empty if the engine does not know them.
  virtual std::vector<LayerProfile> take_profile() const { return {}; }

  /// Covers items 0 to `count` - 1, at most `most` at a time, on all the engine's threads. Once one worker has
  /// failed, the others stop at their next call.
  void for_each_batch(int64_t count, int64_t most,
                      const std::function<void(const Worker&, int64_t first, int64_t size)>& work) const;

  /// The answers to any number of rows. Zero threads means all.
  at::Tensor run(const std::vector<at::Tensor>& inputs, int thread_count = 0) const;

 private:
  std::unique_ptr<Helpers> helpers_;
};

}  // namespace ddim
