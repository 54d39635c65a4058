#pragma once

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// A map's means and sums of squares are kept for several runs of pixels, so that a team can share the work.
int64_t moment_floats(const Map& map);
Layer moments_layer(const Map& map, Address moments);

/// Maps joined along their channels, then normalised, scaled, shifted and activated.
struct Source {
  struct Part {
    Map map;
    /// For a norm over groups.
    Address moments{};
  };
  std::vector<Part> parts{};
  graph::Norm norm{};
  std::optional<Array> scale{};
  std::optional<Array> shift{};
  graph::Activation activation{};

  int64_t channels() const;
  bool only_joins() const;
  int64_t height() const { return parts[0].map.height; }
  int64_t width() const { return parts[0].map.width; }
};

/// Computes pixels of a source.
class SourceReader {
 public:
  /// `factors` has room for two floats a channel.
  SourceReader(const Source& source, const Turn& turn, float* factors);

  /// Writes a run of one image's pixels.
  void read(int64_t image, Span pixels, To to);

 private:
  void compute_factors(const Frame& frame);
  Scaling pixel_norms(const Frame& frame, Span pixels) const;
  void fold_in_group_norm(const Frame& frame);

  const Source& source_;
  const Turn& turn_;
  int64_t channels_;
  // Null if there is nothing to scale or shift.
  float* scale_ = nullptr;
  float* shift_ = nullptr;
  int64_t image_ = -1;
};

/// Writes the whole source to a dense map.
Layer prepare_layer(const Source& source, const Map& to);

}  // namespace ddim::cpu
