#pragma once

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/winograd.h"
#include "backends/cpu/layers/convolution.h"
#include "backends/cpu/layers/row_ring.h"

namespace ddim::cpu {

ConvolutionLayer direct_convolution(const Convolution& convolution, Pool& pool);
ConvolutionLayer depthwise_convolution(const Convolution& layer, Pool& pool);
ConvolutionLayer winograd_convolution(const Convolution& convolution, Scheme scheme, Pool& pool);

/// The padded input that the window moves over.
RowRing::Geometry window_geometry(const Convolution& convolution, int64_t slots);

/// The weights' matrix, as int16 if that is allowed and pays for rounding the rows.
PackedMatrix weight_matrix(const Convolution& convolution, int64_t segments, int64_t segment_length);

/// Copies the weights of one panel's outputs as taps x inputs x its width, with zeros for outputs beyond the last.
void gather_panel(const Convolution& convolution, const float* weights, const PackedMatrix& matrix, int64_t panel,
                  float* to);

}  // namespace ddim::cpu
