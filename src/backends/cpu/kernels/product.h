#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/kernels/target.h"

// The matrix product under every convolution and attention.
namespace ddim::cpu {

constexpr int64_t kMaxProductRows = 256;
/// As int16, rows and columns are scaled to at most these norms. By Cauchy-Schwarz no sum can exceed their product.
constexpr float kRowNorm = 32500;
constexpr float kColumnNorm = 65000;
/// Added to a squared norm to keep it from zero, where a maximum would drop a NaN.
constexpr float kTiny = 1e-30F;
/// Beyond this, rounding could push an int16 sum past 32 bits.
constexpr int64_t kMaxInt16Depth = 65536;

/// The right operand, in panels of a few vectors' width. Its depth is made of segments of one length.
/// As int16, a word holds two values a vector apart, and each column has a scale.
struct PackedMatrix {
  PackedMatrix(const Target& target, int64_t segment_count, int64_t length, int64_t column_count, bool as_int16)
      : segments(segment_count),
        segment_length(length),
        columns(column_count),
        int16(as_int16),
        padded_columns(round_up(columns, target.lanes)),
        panel_width(target.panel_width),
        // One vector left over joins the panel before it: alone it would leave the multipliers waiting.
        panel_count(divide_up(
            padded_columns - (padded_columns > panel_width && panel_width == 2 * target.lanes ? target.lanes : 0),
            panel_width)),
        words_per_column(segments * (int16 ? divide_up(length, 2 * target.lanes) * target.lanes : length)) {}

  int64_t panels() const { return panel_count; }
  int64_t start_of(int64_t panel) const { return panel == panel_count ? padded_columns : panel * panel_width; }
  int64_t width_of(int64_t panel) const { return start_of(panel + 1) - start_of(panel); }
  int64_t widest_panel() const { return std::max(panel_width, width_of(panel_count - 1)); }
  int64_t floats() const { return (words_per_column + (int16 ? 1 : 0)) * padded_columns; }
  float* column_scales() const { return data + words_per_column * padded_columns; }
  /// What `multiply` needs to work in.
  int64_t scratch_floats(int64_t rows) const { return int16 ? rows * words_per_column : 0; }

  int64_t segments;
  int64_t segment_length;
  int64_t columns;
  bool int16;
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

/// Fills one panel from `source`, which points at the panel's first column. As int16, columns must be adjacent.
void pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                int64_t column_stride);

struct Product {
  Rows rows;
  const PackedMatrix& matrix;
  int64_t first_panel;
  int64_t end_panel;
  /// Of column 0. Whole vectors are written.
  float* result;
  int64_t result_stride;
  float* scratch;
  /// If set, the rows are int16 words already, with these scales.
  const float* row_scales = nullptr;
};

/// Each result is summed in the order of depth, whatever rows and panels it is computed with.
void multiply(const Product& product);

}  // namespace ddim::cpu
