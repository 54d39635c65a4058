#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/kernels/launch.h"

namespace ddim::cuda {

cudaError_t start_kernel(const Launch& launch, cudaStream_t stream);

}  // namespace ddim::cuda
