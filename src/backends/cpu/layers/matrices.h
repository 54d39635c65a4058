#pragma once

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// One of an array's batch of matrices.
struct Matrix {
  Matrix(const Array& array, const Frame& frame, int64_t index)
      : data(array.in(frame) + index * array.layout.strides[0]),
        row_stride(array.layout.strides[1]),
        column_stride(array.layout.strides[2]) {}

  float* at(int64_t row, int64_t column = 0) const { return data + row * row_stride + column * column_stride; }

  float* data;
  int64_t row_stride;
  int64_t column_stride;
};

}  // namespace ddim::cpu
