#pragma once

#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// Of batches of matrices. The columns of `left` and of the result must be adjacent.
Layer matmul_layer(const Array& left, const Array& right, const Array& result);

}  // namespace ddim::cpu
