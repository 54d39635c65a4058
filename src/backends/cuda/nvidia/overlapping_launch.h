#pragma once

#include <cuda_runtime.h>

namespace ddim::cuda {

/// On sm_90 and later, the kernel may start while the one before it ends, which hides most of a launch's time. It must
/// call `cudaGridDependencySynchronize` before it touches memory that another kernel uses.
template <class Arguments>
cudaError_t launch_overlapping(void (*kernel)(Arguments), int blocks, int threads, size_t shared_bytes,
                               cudaStream_t stream, const Arguments& arguments) {
  cudaFuncAttributes compiled{};
  if (const cudaError_t error = cudaFuncGetAttributes(&compiled, kernel); error != cudaSuccess) return error;
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), shared_bytes,
                                  stream,       &overlap,      compiled.ptxVersion >= 90 ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

}  // namespace ddim::cuda
