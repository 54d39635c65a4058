#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ddim::graph {

using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);

/// Where each element of an array lies in a flat run of values.
struct Layout {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;

  static Layout contiguous(const Shape& sizes);
  /// Without gaps, with the axes nested as `order` lists them, outermost first.
  static Layout dense(const Shape& sizes, const Shape& order);
  /// Axis 1 innermost.
  static Layout channels_last(const Shape& sizes);

  /// Outermost first.
  Shape axis_order() const;
  bool is_contiguous() const;
  /// Whether both put every element in the same place.
  bool same_places(const Layout& other) const;

  Layout permuted(const Shape& order) const;
  Layout narrowed(int64_t axis, int64_t start, int64_t length) const;
  Layout broadcast_to(const Shape& target) const;
};

/// `view` picks elements by their row-major index in an array that lies as `base` says. This is where they lie, if
/// strides can say it.
std::optional<Layout> compose(const Layout& base, const Layout& view);

/// Where to copy an array that lies as `base` says, so that strides can say where `view` lies in it.
Layout layout_allowing(const Layout& base, const Layout& view);

}  // namespace ddim::graph
