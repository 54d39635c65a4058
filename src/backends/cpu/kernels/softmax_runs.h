#pragma once

#include "backends/cpu/kernels/product.h"

// An attention's softmax, over one run of keys after another. Every array has a column for each query, and rows of
// `weights.padded_columns`, so nothing is summed across a vector.
namespace ddim::cpu {

/// A row each.
struct Tally {
  /// The largest score.
  float* peaks;
  /// Of 2^(score - peak).
  float* sums;
};

/// Turns a row of scores for each key into 2^(score - peak), as the one panel of `weights`. In float32 that may
/// be the scores' own memory.
void weigh_keys(const float* scores, const PackedMatrix& weights, Tally run);

/// Adds a run's weighted values, of so many rows, to those of the runs before it.
void join_runs(Block block, const float* run_values, Tally run, float* values, Tally tally);

/// Divides by the sums. A query whose keys are all masked gets zeros.
void end_runs(Block block, float* values, Tally tally);

}  // namespace ddim::cpu
