#pragma once

#include "backends/cpu/layers/layer.h"
#include "graph/parameters.h"

// The arrays have one shape, in any layout.
namespace ddim::cpu {

/// Without an activation this is a copy.
Layer activation_layer(const Array& from, graph::Activation activation, const Array& to);
Layer arithmetic_layer(graph::Operation operation, const Array& left, const Array& right, const Array& to);
/// The result must be dense, and both must have the same innermost axis, with a stride of 1.
Layer softmax_layer(const Array& from, int64_t axis, const Array& to);

}  // namespace ddim::cpu
