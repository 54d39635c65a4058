#pragma once

#include "backends/cpu/layers/layer.h"

// Batches of matrices. The rows of the first operand and of the result must have a stride of 1.
namespace ddim::cpu {

Layer matmul_layer(const Array& left, const Array& right, const Array& result);

/// The scores of a few queries at a time, so that they stay in the cache however many pixels there are.
Layer attention_layer(const Array& queries, const Array& keys, const Array& values, float scale, const Array& result);

}  // namespace ddim::cpu
