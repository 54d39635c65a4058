#pragma once

#include "backends/cuda/kernels/tiles.h"

namespace ddim::cuda {

/// The shape that should be quickest for a job that lacks only that. It is estimated and not timed, since it sets the
/// order of sums, and a command must give the same bytes each time.
TileShape best_tile(ConvolveTiles job, int value_bytes);

}  // namespace ddim::cuda
