#include <ATen/ops/arange.h>

#include "graph/interpreter.h"
#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

Value concat(const Site& site) {
  return site.build.add(Concat{site.arguments.axis("dim", site.node.shape.size())}, site.operands, site.node.shape);
}

// Without a fill, the call names it.
auto pad(std::optional<Sweep::Fill> given) {
  return [=](const Site& site) {
    using enum Sweep::Fill;
    const std::map<std::string_view, Sweep::Fill> fills{
        {"constant", kZeros}, {"reflect", kReflection}, {"replicate", kEdge}, {"circular", kOtherSide}};
    const Sweep::Fill fill = given ? *given : fills.at(site.arguments.value("mode").toStringView());
    const c10::IValue list = site.arguments.value("pad");
    const Shape amounts = (list.isNone() ? site.arguments.value("padding") : list).toIntVector();
    const size_t axes = site.node.shape.size() - 2;
    if (!is_map(site.node.shape) || site.arguments.number("value") != 0 || amounts.size() > 2 * axes ||
        std::ranges::any_of(amounts, [](int64_t amount) { return amount < 0; })) {
      return kAbsent;
    }
    Window window;
    for (size_t i = 0; i < amounts.size() / 2; ++i) {
      Sweep& sweep = window[axes - 1 - i] = {.pad_before = amounts[2 * i], .pad_after = amounts[2 * i + 1]};
      if (sweep.is_padded()) sweep.fill = fill;
    }
    return site.build.add(Pad{window}, {site.first()}, site.node.shape);
  };
}

// The rules for sizes and scale factors are intricate, so the operator is tried on a map of distinct numbers.
Value upsample_nearest(const Site& site) {
  Builder& build = site.build;
  const Shape& to = site.node.shape;
  Shape from = build.shape(site.first());
  if (!is_map(stacked(from)) || site.node.inputs.size() != 1) return kAbsent;
  Shape plane = from;
  plane[1] = 1;
  const at::Tensor numbers = at::arange(element_count(plane), at::kFloat).view(plane);
  at::Tensor repeated = numbers;
  Shape factors;
  for (int64_t axis = 2; axis < std::ssize(from); ++axis) {
    if (to[axis] % from[axis] != 0) return kAbsent;
    repeated = repeated.repeat_interleave(factors.emplace_back(to[axis] / from[axis]), axis);
  }
  if (!evaluate(site.node, {numbers}).equal(repeated)) return kAbsent;
  Value map = site.first();
  if (is_volume(from)) {
    // Whole slices repeat as the rows of a map that has one slice in each.
    map = build.add(Upsample{{factors[0], 1}}, {build.reshape(map, {1, from[1], from[2], from[3] * from[4]})},
                    {1, from[1], to[2], from[3] * from[4]});
    from[2] = to[2];
    map = build.reshape(map, stacked(from));
    factors.erase(factors.begin());
  }
  return build.add(Upsample{{factors[0], factors.size() > 1 ? factors[1] : 1}}, {map}, stacked(to));
}

// Small windows, as arithmetic on strided views, along one axis after another.
auto pool(Operation operation, size_t axes) {
  return [=](const Site& site) {
    constexpr int64_t kMaxTaps = 4;
    const Arguments& arguments = site.arguments;
    const Shape taps = arguments.numbers("kernel_size", axes, 0);
    Shape strides = arguments.numbers("stride", axes, 0);
    if (strides[0] == 0) strides = taps;
    if (site.node.shape.size() != axes + 2 || std::ranges::max(taps) > kMaxTaps || arguments.number("ceil_mode") != 0 ||
        arguments.numbers("padding", axes, 0) != Shape(axes, 0) ||
        arguments.numbers("dilation", axes, 1) != Shape(axes, 1)) {
      return kAbsent;
    }
    Value pooled = site.first();
    for (int64_t axis = 2; axis < std::ssize(site.node.shape); ++axis) {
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
        pooled, site.build.scalar(1 / arguments.number("divisor_override", static_cast<double>(element_count(taps)))));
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
      {"pad", pad(std::nullopt)},
      {"constant_pad_nd", pad(Sweep::Fill::kZeros)},
      {"reflection_pad1d", pad(Sweep::Fill::kReflection)},
      {"reflection_pad2d", pad(Sweep::Fill::kReflection)},
      {"replication_pad1d", pad(Sweep::Fill::kEdge)},
      {"replication_pad2d", pad(Sweep::Fill::kEdge)},
      {"upsample_nearest1d", upsample_nearest},
      {"upsample_nearest2d", upsample_nearest},
      {"upsample_nearest3d", upsample_nearest},
      {"_upsample_nearest_exact1d", upsample_nearest},
      {"_upsample_nearest_exact2d", upsample_nearest},
      {"_upsample_nearest_exact3d", upsample_nearest},
      {"max_pool1d", pool(Operation::kMaximum, 1)},
      {"max_pool2d", pool(Operation::kMaximum, 2)},
      {"max_pool3d", pool(Operation::kMaximum, 3)},
      {"avg_pool1d", pool(Operation::kAdd, 1)},
      {"avg_pool2d", pool(Operation::kAdd, 2)},
      {"avg_pool3d", pool(Operation::kAdd, 3)},
      {"pixel_shuffle", pixel_shuffle},
      {"pixel_unshuffle", pixel_unshuffle},
  };
}

}  // namespace ddim::graph
