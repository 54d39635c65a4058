#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <fmt/format.h>

#include "backends/cuda/driver.h"
#include "backends/cuda/nvidia/start_kernel.h"

namespace ddim::cuda {
namespace {

class NvidiaDriver final : public Driver {
 public:
  NvidiaDriver() noexcept { register_driver(at::kCUDA, *this); }

  DeviceFacts describe(at::Device device) const override {
    cudaDeviceProp properties{};
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
    return {properties.name, fmt::format("sm_{}{}", properties.major, properties.minor),
            static_cast<int64_t>(properties.totalGlobalMem)};
  }

  void launch(const Launch& launch) const override {
    C10_CUDA_CHECK(start_kernel(launch, c10::cuda::getCurrentCUDAStream()));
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
};

const NvidiaDriver kDriver;

}  // namespace
}  // namespace ddim::cuda
