#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "ddim/base/network.h"
#include "ddim/base/reporter.h"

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
  /// As LibTorch names it, such as "cpu", "cuda" or "cuda:1". "auto" takes a GPU if the build and the machine have one.
  std::string device = "auto";
  /// Which of a machine's processes this is. Where `device` has no number, they take the GPUs in turn.
  int local_rank = 0;
};

struct LayerProfile {
  std::string name;
  /// For one image and call. The seconds are those of all threads together.
  double flops;
  /// False where ATen does the work.
  bool native;
  double seconds;
};

struct Hardware {
  at::Device device = at::kCPU;
  std::string name = "cpu";
  std::string instruction_set{};
};

struct EngineFacts {
  Hardware hardware{};
  EngineKind kind = EngineKind::kLibTorch;
  Precision precision = Precision::kFloat32;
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
  /// computed once. It takes inputs from the host too, and answers on the engine's device. A GPU serves nobody else
  /// while that network exists.
  std::function<Network(const std::vector<at::Tensor>& fixed)> bind;
  /// How many work on each of its calls.
  int threads;
};

class Helpers;

/// A network that a back end has made ready. It keeps its threads and memory between calls, and any number of callers
/// may use it at once.
class Engine : public EngineFacts {
 public:
  /// `notify` hears when the engine changes how it works.
  explicit Engine(EngineFacts facts, Notify notify = ignore);
  virtual ~Engine();

  /// Makes the calling thread a worker while `use` runs, with LibTorch there set up as the engine needs it.
  virtual void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const = 0;

  /// The layers, with their times since it was last asked. Empty if the engine does not know them.
  virtual std::vector<LayerProfile> take_profile() const { return {}; }

  /// How far a call's answer may be from LibTorch's, relative to its norm.
  virtual double tolerance() const { return 1e-3; }

  /// Whether it has numbers of a wider range to change to.
  virtual bool can_widen_range() const { return false; }

  /// Says whether its answers are still right once it has changed to them.
  std::function<bool(const Engine&)> check = [](const Engine&) { return true; };

  using Work = std::function<void(const Worker&, int64_t first, int64_t size)>;

  /// Covers items 0 to `count` - 1, at most `most` at a time, on all the engine's threads. Work that runs out of the
  /// device's memory is done again in halves, and work that overflows with a wider range. Once one worker has failed,
  /// the others stop at their next call.
  void for_each_batch(int64_t count, int64_t most, const Work& work) const;

  /// The answers to any number of rows, on the host. Zero threads means all.
  at::Tensor run(const std::vector<at::Tensor>& inputs, int thread_count = 0) const;

 protected:
  void tell(std::string_view notice) const { notify_(notice); }

 private:
  /// Says whether it changed anything.
  virtual bool widen_range() const { return false; }
  virtual void free_memory() const {}

  void cover(const Worker& worker, int64_t first, int64_t end, int64_t most, const Work& work) const;

  Notify notify_;
  std::unique_ptr<Helpers> helpers_;
  // Of every batch, since memory ran out.
  mutable std::atomic<int> halvings_ = 0;
};

}  // namespace ddim
