#pragma once

#include "backends/cpu/layers/source.h"

namespace ddim::cpu {

/// The padded rows of a source that a convolution is working on. Each is computed once, as it is first needed, and
/// read while it is still in the cache.
class RowRing {
 public:
  struct Geometry {
    int64_t pad_top;
    int64_t pad_left;
    /// With the padding.
    int64_t height;
    int64_t width;
    /// A row stays valid until one this far beyond it is asked for, counting on through the images.
    int64_t slots;
    /// Whether the caller reads nothing beyond a row, which may then be the source's own memory.
    bool reads_exactly;
  };

  RowRing(const Source& source, const Geometry& geometry, const Turn& turn);

  const float* row(int64_t image, int64_t padded_y);
  /// At least the squared norm of each pixel in a row that `row` has just given.
  float largest_square(const float* row);

 private:
  const Source& source_;
  Geometry geometry_;
  const Turn& turn_;
  int64_t channels_;
  int64_t row_floats_;
  // The slots, a row of zeros, and the reader's factors.
  float* memory_;
  SourceReader reader_;
  bool in_place_;
};

}  // namespace ddim::cpu
