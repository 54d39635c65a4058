#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/nvidia/overlapping_launch.h"
#include "backends/cuda/nvidia/start_kernel.h"

namespace ddim::cuda {
namespace {

struct Block {
  int index;

  template <class Phase>
  DDIM_DEVICE void each_thread(const Phase& phase) const {
    phase(static_cast<int>(threadIdx.x));
    __syncthreads();
  }
};

// Told that so few blocks need fit at once, the compiler spills no registers to fit more.
template <class Kernel, class Arguments>
__global__ void __launch_bounds__(Kernel::kThreads, 3) run_block(const __grid_constant__ Arguments arguments) {
  __shared__ typename Kernel::Shared shared;
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  Kernel::run(arguments, Block{static_cast<int>(blockIdx.x)}, shared);
}

}  // namespace

cudaError_t start_kernel(const Launch& launch, cudaStream_t stream) {
  cudaError_t error = cudaErrorInvalidValue;
  with_kernel(launch, [&]<class Kernel, class Arguments>(Kernel, const Arguments& arguments) {
    error = launch_overlapping(run_block<Kernel, Arguments>, Kernel::blocks(arguments), Kernel::kThreads, 0, stream,
                               arguments);
  });
  return error;
}

}  // namespace ddim::cuda
