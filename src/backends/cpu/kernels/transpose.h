#pragma once

#include "backends/cpu/kernels/pointwise.h"

namespace ddim::cpu {

/// The block's rows become columns.
void transpose(Block block, From from, To to);

}  // namespace ddim::cpu
