#include "backends/cuda/backend.h"

#include <ATen/DeviceAccelerator.h>

#include <bit>
#include <list>

#include "backends/cuda/driver.h"
#include "backends/cuda/recorded_call.h"
#include "backends/device_turn.h"
#include "base/aten_threads.h"
#include "base/stopwatch.h"
#include "base/transfer.h"
#include "ddim/base/error.h"
#include "graph/work.h"

namespace ddim::cuda {
namespace {

using graph::Value;

// Enough for the largest map to keep a GPU busy, and few enough for the maps that are alive at once to fit.
int64_t preferred_batch(const graph::Graph& graph, at::ScalarType storage, int64_t device_bytes) {
  constexpr int64_t kEnoughValues = 1 << 27;
  constexpr int64_t kMaxBatch = 1024;
  std::vector<int> uses = graph.count_uses();
  const auto values_in = [&](Value value) {
    const bool is_own = graph[value].varies == graph::Varies::kByImage && graph[value].as<graph::View>() == nullptr;
    return is_own ? graph::element_count(graph[value].shape) : 0;
  };
  int64_t alive = 0;
  int64_t peak = 1;
  int64_t largest = 1;
  for (Value value = 0; value < graph.size(); ++value) {
    largest = std::max(largest, values_in(value));
    peak = std::max(peak, alive += values_in(value));
    for (const Value input : graph[value].inputs) {
      if (input != graph::kAbsent && --uses[input] == 0) alive -= values_in(input);
    }
  }
  // Prepared maps and cuDNN's workspace come on top, and two recordings may be kept.
  const int64_t fitting = device_bytes / 4 / ((peak + 4 * largest) * static_cast<int64_t>(at::elementSize(storage)));
  return static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(std::clamp<int64_t>(std::min(fitting, kEnoughValues / largest), 1, kMaxBatch))));
}

class CudaEngine final : public Engine {
 public:
  CudaEngine(EngineFacts facts, const graph::Graph& fused, at::ScalarType storage, bool timed, const Notify& notify)
      : Engine(std::move(facts), notify), storage_(storage), timed_(timed), seconds_(fused.size() + 1) {
    const DeviceTurn turn(hardware.device);
    program_ = std::make_shared<const Program>(fused, hardware.device, storage);
  }

  void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const override {
    const c10::InferenceMode inference;
    const AtenThreads serial(1);
    use({[this](const std::vector<at::Tensor>& fixed) { return bind(fixed); }, thread_count});
  }

  // TF32 has the digits of float16, and LibTorch's own answers are rounded so too.
  double tolerance() const override { return storage_ == at::kBFloat16 ? 6e-2 : storage_ == at::kHalf ? 1.5e-2 : 1e-2; }

  bool can_widen_range() const override { return storage_ == at::kHalf; }

  std::vector<LayerProfile> take_profile() const override {
    const DeviceTurn turn(hardware.device);
    const graph::Graph& graph = program_->graph();
    const auto images = static_cast<double>(std::max<int64_t>(std::exchange(timed_images_, 0), 1));
    const auto seconds_of = [&](Value value) { return std::exchange(seconds_[value + 1], 0) / images; };
    std::vector<LayerProfile> layers;
    for (Value value = 0; value < graph.size(); ++value) {
      const graph::Node& node = graph[value];
      if (node.varies != graph::Varies::kByImage || node.as<graph::Input>() || node.as<graph::View>()) continue;
      layers.push_back(
          {graph::describe(graph, node), graph::flops_of(graph, node), !node.as<graph::Call>(), seconds_of(value)});
    }
    layers.push_back({"timestep and label", 0, true, seconds_of(graph::kAbsent)});
    return layers;
  }

 private:
  bool widen_range() const override {
    const DeviceTurn turn(hardware.device);
    if (!can_widen_range()) return false;
    recordings_.clear();
    program_ = std::make_shared<const Program>(program_->graph(), hardware.device, at::kBFloat16);
    storage_ = at::kBFloat16;
    return true;
  }

  void free_memory() const override {
    const DeviceTurn turn(hardware.device);
    recordings_.clear();
  }

  Network bind(const std::vector<at::Tensor>& fixed) const {
    return [this, fixed, turn = std::make_shared<const DeviceTurn>(hardware.device),
            binding = std::shared_ptr<const Binding>()](std::vector<at::Tensor> inputs) mutable {
      const size_t first_fixed = inputs.size();
      inputs.insert(inputs.end(), fixed.begin(), fixed.end());
      for (int i = 0; i < static_cast<int>(first_fixed); ++i) {
        if (program_->request_reads(i)) binding.reset();
      }
      if (!binding) {
        std::vector<at::Tensor> there(inputs.size());
        for (int i = 0; i < std::ssize(inputs); ++i) {
          if (program_->request_reads(i)) there[i] = on_device(inputs[i], hardware.device);
        }
        binding =
            std::make_shared<const Binding>(Binding{first_fixed, program_->run_request(there, inputs[0].size(0))});
      }
      return timed_ ? timed_call(inputs, *binding) : recording_for(inputs, *binding)(inputs, binding);
    };
  }

  RecordedCall& recording_for(const std::vector<at::Tensor>& inputs, const Binding& binding) const {
    // An edit goes one way with guidance and the other without.
    constexpr size_t kKept = 2;
    const auto found =
        std::ranges::find(recordings_, RecordedCall::capacity_for(inputs[0].size(0)), &RecordedCall::capacity);
    if (found == recordings_.end()) {
      if (recordings_.size() == kKept) recordings_.pop_back();
      RecordedCall& call = recordings_.emplace_front(*program_, hardware.device, inputs, binding);
      if (!call.is_recorded() && !std::exchange(has_told_of_waits_, true))
        tell("an operator of the model reads a value on the host, so each call waits for the GPU and is slower");
      return call;
    }
    recordings_.splice(recordings_.begin(), recordings_, found);
    return *found;
  }

  // It waits for each layer, and so records nothing.
  at::Tensor timed_call(std::vector<at::Tensor> inputs, const Binding& binding) const {
    for (at::Tensor& input : inputs) input = on_device(input, hardware.device);
    at::accelerator::synchronizeDevice(hardware.device.index());
    Stopwatch stopwatch;
    timed_images_ += inputs[0].size(0);
    return program_
        ->run_call(inputs, binding.by_request, inputs[0].size(0),
                   [&](Value value) {
                     at::accelerator::synchronizeDevice(hardware.device.index());
                     seconds_[value + 1] += std::exchange(stopwatch, {}).seconds();
                   })
        .clone();
  }

  mutable std::atomic<at::ScalarType> storage_;
  bool timed_;
  // These change only in a turn on the device.
  mutable std::shared_ptr<const Program> program_;
  mutable std::list<RecordedCall> recordings_;
  mutable std::vector<double> seconds_;
  mutable int64_t timed_images_ = 0;
  mutable bool has_told_of_waits_ = false;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(at::Device device) : device_(device), driver_(driver_for(device.type())) {}

  Hardware hardware() const override {
    if (driver_ == nullptr) return {device_, c10::DeviceTypeName(device_.type(), /*lower_case=*/true), "unknown"};
    const DeviceFacts facts = driver_->describe(device_);
    return {device_, facts.name, facts.instruction_set};
  }

  std::unique_ptr<Engine> compile(graph::Graph graph, const EngineOptions& options,
                                  const Notify& notify) const override {
    return engine_of(std::move(graph), options, options.precision == Precision::kFast ? at::kHalf : at::kFloat, notify);
  }

  std::unique_ptr<Engine> compile_more_exactly(graph::Graph graph, const EngineOptions& options,
                                               std::span<const std::vector<at::Tensor>> /*examples*/,
                                               const Accepts& accepts, const Notify& notify) const override {
    std::unique_ptr<Engine> engine = engine_of(std::move(graph), options, at::kFloat, notify);
    if (!accepts(*engine)) return nullptr;
    notify("16 bits cannot serve the model, so float32 does");
    return engine;
  }

 private:
  std::unique_ptr<Engine> engine_of(graph::Graph graph, const EngineOptions& options, at::ScalarType storage,
                                    const Notify& notify) const {
    if (driver_ == nullptr) throw Error("ddim has no kernels for {}", device_.str());
    fuse(graph, device_, storage);
    const EngineFacts facts{
        .hardware = hardware(),
        .kind = EngineKind::kNative,
        .precision = options.precision,
        .threads = options.threads,
        .max_workers = options.threads,
        .batch = options.batch > 0 ? options.batch : preferred_batch(graph, storage, driver_->describe(device_).bytes),
        .answer_shape = at::IntArrayRef(graph[graph.outputs[0]].shape).slice(1).vec()};
    return std::make_unique<CudaEngine>(facts, graph, storage, options.profile, notify);
  }

  at::Device device_;
  const Driver* driver_;
};

}  // namespace

std::unique_ptr<Backend> backend(at::Device device) { return std::make_unique<CudaBackend>(device); }

}  // namespace ddim::cuda
