#include "backends/libtorch/libtorch_engine.h"

#include <ATen/Version.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/ranges.h>

#include "backends/device_turn.h"
#include "base/aten_threads.h"
#include "base/transfer.h"
#include "ddim/base/error.h"

namespace ddim {
namespace {

using Example = std::vector<at::Tensor>;

constexpr int64_t kMaxFrozenBatch = 1024;

int64_t preferred_batch(at::Device device, int64_t values) {
  return device.is_cpu() ? std::clamp<int64_t>((1 << 16) / values, 1, 32)
                         : std::clamp<int64_t>((1 << 20) / values, 1, 1024);
}

std::vector<at::Tensor> all_on(at::Device device, std::vector<at::Tensor> tensors) {
  for (at::Tensor& tensor : tensors) tensor = on_device(tensor, device);
  return tensors;
}

// Calls the network with exactly `batch` images, repeating some to fill the last call. It gets copies, since it may
// write to its inputs.
Network in_batches_of(int64_t batch, Network network) {
  return [batch, network = std::move(network)](const std::vector<at::Tensor>& inputs) {
    const int64_t count = inputs[0].size(0);
    std::vector<at::Tensor> answers;
    for (int64_t first = 0; first < count; first += batch) {
      const at::Tensor rows =
          at::arange(first, first + batch, inputs[0].options().dtype(at::kLong)).clamp_max(count - 1);
      std::vector<at::Tensor> part;
      part.reserve(inputs.size());
      for (const at::Tensor& input : inputs) part.push_back(input.index_select(0, rows));
      answers.push_back(network(part).to(at::kFloat));
      if (answers.back().dim() == 0 || answers.back().size(0) != batch) {
        throw Error("it answers {} samples with shape {}", batch, fmt::join(answers.back().sizes(), "x"));
      }
    }
    return at::cat(answers).narrow(0, 0, count);
  };
}

struct Trial {
  at::Tensor answer;
  std::string failure;
};

Trial try_batch(const Module& module, const Example& example, int64_t batch) {
  try {
    return {in_batches_of(batch, module.forward)(example), ""};
  } catch (const std::exception& error) {
    return {{}, cause_of(error)};
  }
}

// The smallest batch size that works, and the answer to the example.
std::pair<int64_t, at::Tensor> smallest_batch(const Module& module, const Example& example) {
  const Trial single = try_batch(module, example, 1);
  if (single.answer.defined()) return {1, single.answer};
  for (const int64_t batch : module.suspected_batches) {
    if (batch > kMaxFrozenBatch) break;
    if (const Trial trial = try_batch(module, example, batch); trial.answer.defined()) return {batch, trial.answer};
  }
  throw Error("the model fails on a sample of shape {}: {}\ncheck `shape` and the model's other inputs",
              fmt::join(example[0].sizes().slice(1), "x"), single.failure);
}

// The answer to the example when it comes after another image. Undefined if that fails.
at::Tensor answer_in_company(const Module& module, const Example& example) {
  Example pair;
  for (const at::Tensor& input : example) pair.push_back(at::cat({at::zeros_like(input), input}));
  const at::Tensor answers = try_batch(module, pair, 2).answer;
  return answers.defined() ? answers.narrow(0, 1, 1) : answers;
}

bool agree(const at::Tensor& together, const at::Tensor& alone) {
  // A GPU rounds convolutions to TF32, and otherwise for each size of batch.
  const double tolerance = alone.is_cpu() ? 1e-3 : 1e-2;
  return together.defined() && together.sizes() == alone.sizes() &&
         together.allclose(alone, 0, tolerance * alone.abs().nan_to_num().max().item<double>(), /*equal_nan=*/true);
}

class ModuleEngine final : public Engine {
 public:
  ModuleEngine(EngineFacts facts, Network network, const Notify& notify)
      : Engine(std::move(facts), notify), network_(std::move(network)) {}

  void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const override {
    const c10::InferenceMode inference;
    const AtenThreads parallel(thread_count);
    const auto bind = [this](const std::vector<at::Tensor>& fixed) -> Network {
      const auto turn = std::make_shared<const DeviceTurn>(hardware.device);
      return [this, turn, fixed = all_on(hardware.device, fixed)](const std::vector<at::Tensor>& given) {
        std::vector<at::Tensor> inputs = all_on(hardware.device, given);
        inputs.insert(inputs.end(), fixed.begin(), fixed.end());
        return network_(inputs);
      };
    };
    use({bind, thread_count});
  }

 private:
  Network network_;
};

}  // namespace

bool mixes_images(const Module& module, const Example& example) {
  const at::Tensor together = answer_in_company(module, example);
  const at::Tensor alone = try_batch(module, example, 1).answer;
  return together.defined() && (!alone.defined() || !agree(together, alone));
}

Network forward_on(at::Device device, const Module& module) {
  const DeviceTurn moving(device);
  return [device, forward = module.on(device).forward](const std::vector<at::Tensor>& inputs) {
    const DeviceTurn turn(device);
    return forward(all_on(device, inputs)).to(at::kCPU, at::kFloat);
  };
}

LibTorchEngine libtorch_engine(const Module& on_cpu, const Example& inputs, const EngineOptions& options,
                               Hardware hardware, const Notify& notify) {
  const at::Device device = hardware.device;
  const DeviceTurn turn(device);
  const Module module = on_cpu.on(device);
  const Example example = all_on(device, inputs);
  const auto [smallest, answer] = smallest_batch(module, example);
  if (device.is_cpu()) hardware.instruction_set = at::get_cpu_capability();
  EngineFacts facts{.hardware = std::move(hardware),
                    .threads = options.threads,
                    .max_workers = device.is_cpu() ? 1 : options.threads,
                    .answer_shape = answer.sizes().slice(1).vec()};
  int64_t frozen_batch = 0;
  // On a GPU, TorchScript's optimiser would compile kernels of its own for each size of batch.
  Network network = device.is_cpu() ? module.optimize() : module.forward;
  // A trace made with one image may fail on several, or quietly mix them.
  if (smallest == 1 && agree(answer_in_company(module, example), answer)) {
    facts.batch = preferred_batch(device, example[0].numel());
    network = [network](const std::vector<at::Tensor>& inputs) {
      return in_batches_of(inputs[0].size(0), network)(inputs);
    };
  } else {
    facts.batch = frozen_batch = smallest;
    network = in_batches_of(smallest, network);
  }
  if (options.batch > 0) facts.batch = options.batch;
  return {std::make_unique<ModuleEngine>(facts, network, notify), frozen_batch};
}

}  // namespace ddim
