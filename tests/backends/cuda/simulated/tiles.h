#pragma once

#include "backends/cuda/kernels/tiles.h"

namespace ddim::simulated {

/// What the tiled kernel is meant to do, by ATen on the host. Its own source needs a GPU's tensor cores.
void convolve_tiles(const cuda::ConvolveTiles& job, cuda::Storage storage);

}  // namespace ddim::simulated
