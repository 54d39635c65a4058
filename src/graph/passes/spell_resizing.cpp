#include <ATen/ops/arange.h>

#include "graph/interpreter.h"
#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

Value concat(const Site& site) {
  return site.build.add(Concat{site.arguments.axis("dim", site.node.shape.size())}, site.operands, site.node.shape);
}

Value pad(const Site& site) {
  const c10::IValue mode = site.arguments.value("mode");
  const Shape amounts = site.arguments.value("pad").toIntVector();
  const size_t axes = site.node.shape.size() - 2;
  if (!is_map(site.node.shape) || (mode.isString() && mode.toStringView() != "constant") ||
      site.arguments.number("value") != 0 || amounts.size() > 2 * axes ||
      std::ranges::any_of(amounts, [](int64_t amount) { return amount < 0; })) {
    return kAbsent;
  }
  Window window;
  for (size_t i = 0; i < amounts.size() / 2; ++i)
    window[axes - 1 - i] = {.pad_before = amounts[2 * i], .pad_after = amounts[2 * i + 1]};
  return site.build.add(Pad{window}, {site.first()}, site.node.shape);
}

// The rules for sizes and scale factors are intricate, so the operator is tried on a map of distinct numbers.
Value upsample_nearest(const Site& site) {
  Shape plane = site.build.shape(site.first());
  if (!is_map(plane) || site.node.inputs.size() != 1) return kAbsent;
  Upsample repeat{{1, 1}};
  for (size_t axis = 2; axis < plane.size(); ++axis) {
    if (site.node.shape[axis] % plane[axis] != 0) return kAbsent;
    repeat.factors[axis - 2] = site.node.shape[axis] / plane[axis];
  }
  plane[1] = 1;
  const at::Tensor numbers = at::arange(element_count(plane), at::kFloat).view(plane);
  const at::Tensor expected = evaluate(site.node, {numbers});
  if (!evaluate({repeat, {}, expected.sizes().vec()}, {numbers}).equal(expected)) return kAbsent;
  return site.build.add(repeat, {site.first()}, site.node.shape);
}

// Small windows, as arithmetic on strided views, down and then across.
auto pool(Operation operation) {
  return [=](const Site& site) {
    constexpr int64_t kMaxTaps = 4;
    const Arguments& arguments = site.arguments;
    const Shape taps = arguments.numbers("kernel_size", 2, 0);
    Shape strides = arguments.numbers("stride", 2, 0);
    if (strides[0] == 0) strides = taps;
    if (site.node.shape.size() != 4 || std::max(taps[0], taps[1]) > kMaxTaps || arguments.number("ceil_mode") != 0 ||
        arguments.numbers("padding", 2, 0) != Shape{0, 0} || arguments.numbers("dilation", 2, 1) != Shape{1, 1}) {
      return kAbsent;
    }
    Value pooled = site.first();
    for (int64_t axis = 2; axis < 4; ++axis) {
      const Value whole = pooled;
      for (int64_t tap = 0; tap < taps[axis - 2]; ++tap) {
        Layout picked = Layout::contiguous(site.build.shape(whole)).narrowed(axis, tap, site.node.shape[axis]);
        picked.strides[axis] *= strides[axis - 2];
        const Value part = site.build.view(whole, picked);
        pooled = tap == 0 ? part : site.build.arithmetic(operation, pooled, part);
      }
    }
    if (operation == Operation::kMaximum) return pooled;
    return site.build.product(
        pooled, site.build.scalar(1 / arguments.number("divisor_override", static_cast<double>(taps[0] * taps[1]))));
  };
}

Value pixel_shuffle(const Site& site) {
  const Shape& from = site.build.shape(site.first());
  if (from.size() != 4) return kAbsent;
  const auto factor = static_cast<int64_t>(site.arguments.number("upscale_factor"));
  return site.build.permute(
      site.build.reshape(site.first(), {from[0], site.node.shape[1], factor, factor, from[2], from[3]}),
      {0, 1, 4, 2, 5, 3});
}

Value pixel_unshuffle(const Site& site) {
  const Shape& to = site.node.shape;
  if (to.size() != 4) return kAbsent;
  const auto factor = static_cast<int64_t>(site.arguments.number("downscale_factor"));
  return site.build.permute(
      site.build.reshape(site.first(), {to[0], to[1] / (factor * factor), to[2], factor, to[3], factor}),
      {0, 1, 3, 5, 2, 4});
}

}  // namespace

Spellings resizing_spellings() {
  return {
      {"cat", concat},
      {"concat", concat},
      {"concatenate", concat},
      {"pad", pad},
      {"constant_pad_nd", pad},
      {"upsample_nearest1d", upsample_nearest},
      {"upsample_nearest2d", upsample_nearest},
      {"_upsample_nearest_exact1d", upsample_nearest},
      {"_upsample_nearest_exact2d", upsample_nearest},
      {"max_pool2d", pool(Operation::kMaximum)},
      {"avg_pool2d", pool(Operation::kAdd)},
      {"pixel_shuffle", pixel_shuffle},
      {"pixel_unshuffle", pixel_unshuffle},
  };
}

}  // namespace ddim::graph
