#include "graph/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace ddim::graph {
namespace {

Shape identity_order(size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// One digit of a row-major index: a run of axes that steps evenly through memory.
struct Digit {
  int64_t unit;
  int64_t size;
  int64_t stride;
  int64_t highest_used = 0;
};

std::vector<Digit> digits_of(const Layout& layout) {
  std::vector<Digit> digits;
  int64_t unit = 1;
  for (auto axis = std::ssize(layout.sizes) - 1; axis >= 0; unit *= layout.sizes[axis--]) {
    if (layout.sizes[axis] == 1) continue;
    if (!digits.empty() && layout.strides[axis] == digits.back().stride * digits.back().size) {
      digits.back().size *= layout.sizes[axis];
    } else {
      digits.push_back({unit, layout.sizes[axis], layout.strides[axis]});
    }
  }
  return digits;
}

}  // namespace

int64_t element_count(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

Layout Layout::dense(const Shape& sizes, const Shape& order) {
  Layout layout{sizes, Shape(sizes.size())};
  int64_t stride = 1;
  for (auto i = std::ssize(order) - 1; i >= 0; stride *= sizes[order[i--]]) layout.strides[order[i]] = stride;
  return layout;
}

Layout Layout::contiguous(const Shape& sizes) { return dense(sizes, identity_order(sizes.size())); }

Layout Layout::channels_last(const Shape& sizes) {
  Shape order = identity_order(sizes.size());
  if (order.size() > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return dense(sizes, order);
}

Shape Layout::axis_order() const {
  Shape order = identity_order(sizes.size());
  std::ranges::stable_sort(order, std::greater{}, [&](int64_t axis) {
    return sizes[axis] == 1 || strides[axis] == 0 ? INT64_MAX : strides[axis];
  });
  return order;
}

bool Layout::is_contiguous() const { return same_places(contiguous(sizes)); }

bool Layout::same_places(const Layout& other) const {
  if (sizes != other.sizes || offset != other.offset) return false;
  return std::ranges::all_of(identity_order(sizes.size()),
                             [&](int64_t axis) { return sizes[axis] == 1 || strides[axis] == other.strides[axis]; });
}

Layout Layout::permuted(const Shape& order) const {
  Layout layout{{}, {}, offset};
  for (const int64_t axis : order) {
    layout.sizes.push_back(sizes[axis]);
    layout.strides.push_back(strides[axis]);
  }
  return layout;
}

Layout Layout::narrowed(int64_t axis, int64_t start, int64_t length) const {
  Layout layout = *this;
  layout.sizes[axis] = length;
  layout.offset += start * strides[axis];
  return layout;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout layout{target, Shape(target.size()), offset};
  const size_t added = target.size() - sizes.size();
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    layout.strides[added + axis] = sizes[axis] == 1 ? 0 : strides[axis];
  return layout;
}

std::optional<Layout> compose(const Layout& base, const Layout& view) {
  std::vector<Digit> digits = digits_of(base);
  // Adds `count` moves by `step` to each digit's range, and returns the distance in memory of one move.
  const auto move = [&](int64_t step, int64_t count) {
    int64_t distance = 0;
    for (Digit& digit : digits) {
      const int64_t amount = step / digit.unit % digit.size;
      digit.highest_used += amount * count;
      distance += amount * digit.stride;
    }
    return distance;
  };
  Layout result{view.sizes, {}, base.offset + move(view.offset, 1)};
  for (size_t axis = 0; axis < view.sizes.size(); ++axis)
    result.strides.push_back(move(view.strides[axis], view.sizes[axis] - 1));
  // A carry from one digit into the next would make the steps uneven.
  if (std::ranges::any_of(digits, [](const Digit& digit) { return digit.highest_used >= digit.size; }))
    return std::nullopt;
  return result;
}

// The innermost axis stays where it is if the view allows: it is likely to be the channels.
Layout layout_allowing(const Layout& base, const Layout& view) {
  Shape order = identity_order(base.sizes.size());
  std::ranges::stable_partition(order, [inner = base.axis_order().back()](int64_t axis) { return axis != inner; });
  const Layout copied = Layout::dense(base.sizes, order);
  return compose(copied, view) ? copied : Layout::contiguous(base.sizes);
}

}  // namespace ddim::graph
