#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/kernels/target.h"

// The matrix product under every convolution and attention.
namespace ddim::cpu {

/// As int16, rows and columns are scaled to at most these norms. By Cauchy-Schwarz no sum can exceed their product.
constexpr float kRowNorm = 32500;
constexpr float kColumnNorm = 65000;
/// Added to a squared norm to keep it from zero, where a maximum would drop a NaN.
constexpr float kTiny = 1e-30F;
/// Beyond this, rounding could push an int16 sum past 32 bits.
constexpr int64_t kMaxInt16Depth = 65536;

/// The right operand, in panels of a few vectors' width. Its depth is made of segments of one length.
/// As int16, a word holds two values, and each column has a scale.
///
/// A paired product uses Winograd's identity of 1968, a b + c d = (a + d)(c + b) - a c - b d, on the first two of every
/// three words. That keeps adders busy which would stand idle beside the multipliers. The sum of a row's a c, or of a
/// column's b d, is its excess. Floats are first scaled to a mean square of 1, so that neither side swamps the other.
struct PackedMatrix {
  PackedMatrix(const Target& target, int64_t segment_count, int64_t length, int64_t column_count, bool as_int16,
               bool in_pairs = false)
      : segments(segment_count),
        segment_length(length),
        columns(column_count),
        int16(as_int16),
        paired(in_pairs),
        padded_columns(round_up(columns, target.lanes)),
        panel_width(paired ? 2 * target.lanes : target.panel_width),
        // One vector left over joins the panel before it: alone it would leave the multipliers waiting.
        panel_count(divide_up(
            padded_columns - (padded_columns > panel_width && panel_width == 2 * target.lanes ? target.lanes : 0),
            panel_width)),
        words_per_column(segments * (int16 ? divide_up(length, 2) : length)) {}

  int64_t panels() const { return panel_count; }
  int64_t start_of(int64_t panel) const { return panel == panel_count ? padded_columns : panel * panel_width; }
  int64_t width_of(int64_t panel) const { return start_of(panel + 1) - start_of(panel); }
  int64_t widest_panel() const { return std::max(panel_width, width_of(panel_count - 1)); }
  int64_t floats() const { return (words_per_column + (paired ? 2 : int16 ? 1 : 0)) * padded_columns; }
  float* column_scales() const { return data + words_per_column * padded_columns; }
  float* column_excesses() const { return column_scales() + padded_columns; }
  /// Between rows that are made ready: an odd number of cache lines, with room for a last whole vector.
  int64_t row_stride() const { return round_up(words_per_column, 32) + 16; }
  /// What `make_ready` needs for their words, starts, scales and excesses.
  int64_t scratch_floats(int64_t rows) const { return int16 || paired ? round_up(rows, 16) * (row_stride() + 4) : 0; }

  int64_t segments;
  int64_t segment_length;
  int64_t columns;
  bool int16;
  bool paired;
  int64_t padded_columns;
  int64_t panel_width;
  int64_t panel_count;
  int64_t words_per_column;
  float* data = nullptr;
};

/// The left operand. Segment s of row r starts at starts[r * segments + s] + offset.
struct Rows {
  const float* const* starts;
  int64_t count;
  int64_t offset = 0;
};

/// In the form that a matrix's arithmetic takes. For plain floats, that is as they are.
struct ReadyRows {
  Rows rows;
  const float* scales = nullptr;
  /// Null if they are not to be paired. As int16 a very large value rules that out, with the same result.
  const float* excesses = nullptr;
};

/// Fills one panel from `source`, which points at the panel's first column. As int16, columns must be adjacent.
void pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                int64_t column_stride);

/// The result lies in `scratch`, and serves any matrix of this depth and arithmetic. With `scales`, the rows are int16
/// words already.
ReadyRows make_ready(const Rows& rows, const PackedMatrix& matrix, float* scratch, const float* scales = nullptr);

/// The result starts at the first panel's first column, and whole vectors are written. Each value is summed in the
/// order of depth, whatever rows and panels it is computed with.
void multiply(const ReadyRows& rows, const PackedMatrix& matrix, int64_t first_panel, int64_t end_panel, To result);

}  // namespace ddim::cpu
