#pragma once

#include "cpu/kernels/product.h"
#include "cpu/kernels/winograd.h"
#include "cpu/layers/convolution.h"

namespace ddim::cpu {

ConvolutionLayer direct_convolution(const Convolution& convolution, Pool& pool);
ConvolutionLayer winograd_convolution(const Convolution& convolution, Scheme scheme, Pool& pool);

/// The weights' matrix, as int16 if that is allowed and pays for rounding the rows.
PackedMatrix weight_matrix(const Convolution& convolution, int64_t segments, int64_t segment_length);

/// Copies the weights of one panel's outputs as taps x inputs x panel width, with zeros for outputs beyond the last.
void gather_panel(const Convolution& convolution, const float* weights, int64_t panel, int64_t panel_width, float* to);

}  // namespace ddim::cpu
