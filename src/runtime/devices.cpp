#include "runtime/devices.h"

#include <ATen/DeviceAccelerator.h>
#include <fmt/ranges.h>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "base/text.h"
#include "ddim/base/error.h"

namespace ddim {
namespace {

// LibTorch is built for at most one kind of device beside the CPU.
int count_of(at::DeviceType type) { return at::getAccelerator() == type ? at::accelerator::deviceCount() : 0; }

at::Device gpu(at::DeviceType type, int index) { return {type, static_cast<c10::DeviceIndex>(index)}; }

at::Device device_named(const std::string& name) {
  try {
    return {name};
  } catch (const c10::Error&) {
    throw UsageError("`device` cannot be \"{:.40}\"; use auto, cpu, cuda or cuda:N", name);
  }
}

[[noreturn]] void refuse_missing(at::DeviceType type) {
  if (type != at::kCUDA)
    throw Error("there is no {} device in this build on this machine; use `device` auto",
                c10::DeviceTypeName(type, true));
  if (at::getAccelerator() == at::kCUDA)
    throw Error(
        "CUDA finds no GPU; install NVIDIA's driver, check that nvidia-smi lists one, and check CUDA_VISIBLE_DEVICES");
  throw Error(
      "this ddim was built with a LibTorch that has no CUDA; install NVIDIA's driver and call scripts/run, which then "
      "installs one, or build against PyTorch's CUDA wheel");
}

at::Device choose_device(const EngineOptions& options) {
  at::Device device = at::kCPU;
  if (options.device != "auto") {
    device = device_named(options.device);
  } else if (const std::optional<at::DeviceType> type = at::getAccelerator();
             type && !options.avx2_at_most && count_of(*type) > 0) {
    device = *type;
  }
  if (device.is_cpu()) return at::kCPU;
  if (options.avx2_at_most) throw UsageError("`avx2_at_most` belongs to the CPU; drop it or `device`");
  const int count = count_of(device.type());
  if (count == 0) refuse_missing(device.type());
  if (!device.has_index()) return gpu(device.type(), std::max(options.local_rank, 0) % count);
  if (device.index() >= count)
    throw Error("there is no {}: this process sees {}, from 0", device.str(), counted(count, "GPU"));
  return device;
}

}  // namespace

std::unique_ptr<Backend> choose_backend(const EngineOptions& options) {
  const at::Device device = choose_device(options);
  return device.is_cpu() ? cpu::backend(options.avx2_at_most) : cuda::backend(device);
}

std::string describe_gpus() {
  const std::optional<at::DeviceType> type = at::getAccelerator();
  if (!type) return "none: this build runs on the CPU";
  std::vector<std::string> names(count_of(*type));
  for (int i = 0; i < std::ssize(names); ++i) names[i] = cuda::backend(gpu(*type, i))->hardware().name;
  return names.empty() ? "none: this build can use one, and finds none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace ddim
