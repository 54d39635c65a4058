#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/kernels/launch.h"

namespace ddim::cuda {

/// Any but the tiled convolution.
cudaError_t start_kernel(const Launch& launch, cudaStream_t stream);

/// It needs sm_90.
cudaError_t start_tiles(const ConvolveTiles& job, Storage storage, cudaStream_t stream);

}  // namespace ddim::cuda
