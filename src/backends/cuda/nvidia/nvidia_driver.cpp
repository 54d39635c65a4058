#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <fmt/format.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "backends/cuda/driver.h"
#include "backends/cuda/nvidia/start_kernel.h"

namespace ddim::cuda {
namespace {

class NvidiaDriver final : public Driver {
 public:
  NvidiaDriver() noexcept { register_driver(at::kCUDA, *this); }

  DeviceFacts describe(at::Device device) const override {
    // Asking takes a millisecond, and every layer does.
    const std::scoped_lock lock(mutex_);
    const auto [known, is_new] = properties_.try_emplace(device.index());
    cudaDeviceProp& properties = known->second;
    if (is_new) C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
    // No GPU has yet run the tiled kernel, and a fault among its barriers would hang before any check could find it.
    const char* const tiles = std::getenv("DDIM_CUDA_TILES");
    const bool wants_tiles = tiles != nullptr && std::string_view(tiles) == "1";
    return {properties.name, fmt::format("sm_{}{}", properties.major, properties.minor),
            static_cast<int64_t>(properties.totalGlobalMem), properties.multiProcessorCount,
            properties.major == 9 && wants_tiles};
  }

  void launch(const Launch& launch) const override {
    const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
    const auto* tiles = std::get_if<ConvolveTiles>(&launch.arguments);
    C10_CUDA_CHECK(tiles != nullptr ? start_tiles(*tiles, launch.storage, stream) : start_kernel(launch, stream));
  }

  Replay record(const std::function<void()>& work) const override {
    c10::cuda::getCurrentCUDAStream().synchronize();
    // The default stream cannot be captured.
    const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();
    const c10::cuda::CUDAStreamGuard on_side(side);
    // cuBLAS sets up for each stream, and cannot while it is captured.
    work();
    side.synchronize();
    // Nor can cached memory be given back then.
    c10::cuda::CUDACachingAllocator::emptyCache();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
    try {
      work();
    } catch (...) {
      end_quietly(*graph);
      throw;
    }
    graph->capture_end();
    side.synchronize();
    return [graph] { graph->replay(); };
  }

 private:
  static void end_quietly(at::cuda::CUDAGraph& graph) {
    try {
      graph.capture_end();
    } catch (const c10::Error&) {
      // The first failure says more. This clears the second, which the next launch would report.
      static_cast<void>(cudaGetLastError());
    }
  }

  mutable std::mutex mutex_;
  mutable std::map<at::DeviceIndex, cudaDeviceProp> properties_;
};

const NvidiaDriver kDriver;

}  // namespace
}  // namespace ddim::cuda
