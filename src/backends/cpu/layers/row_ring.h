#pragma once

#include "backends/cpu/layers/convolution.h"

namespace ddim::cpu {

/// The padded rows of a source that a convolution is working on. Each is computed once, as it is first needed, and
/// read while it is still in the cache.
class RowRing {
 public:
  struct Geometry {
    /// With the padding.
    int64_t height;
    int64_t width;
    /// A row stays valid until one this far beyond it is asked for, counting on through the planes.
    int64_t slots;
    /// Whether the caller reads nothing beyond a row, which may then be the source's own memory.
    bool reads_exactly;
  };

  RowRing(const Convolution& layer, const Geometry& geometry, const Turn& turn);

  const float* row(int64_t plane, int64_t padded_y);
  /// At least the squared norm of each pixel in a row that `row` has just given.
  float largest_square(const float* row);

 private:
  void fill(float* row, int64_t plane, int64_t y);

  const Convolution& layer_;
  const Source& source_;
  Geometry geometry_;
  const Turn& turn_;
  int64_t planes_;
  int64_t slice_height_;
  int64_t channels_;
  int64_t row_floats_;
  // The slots, a row of zeros, and the reader's factors.
  float* memory_;
  SourceReader reader_;
  bool in_place_;
};

}  // namespace ddim::cpu
