#pragma once

#include "backends/cpu/kernels/pointwise.h"

namespace ddim::cpu {

/// For each place in a row, the mean over the rows and the sum of squared distances from it. Both results need
/// room for whole vectors.
void column_moments(Block block, From from, float* means, float* squares);

/// Adds to each row's total the sum of its values, or of their squared distances from the row's centre.
void add_row_sums(Block block, From from, float* totals);
void add_row_squares(Block block, From from, const float* centres, float* totals);

/// At least the squared norm of every row, and not finite if a value is not.
float largest_square(Block block, From from);

/// Writes e^(scale * x), less a constant for each row, and each row's sum. Dividing by that gives the softmax.
/// It can work in place, and writes whole vectors.
void exponentiate_rows(Block block, From from, float scale, To to, float* sums);

/// The softmax down each column.
void softmax_columns(Block block, From from, To to);

}  // namespace ddim::cpu
