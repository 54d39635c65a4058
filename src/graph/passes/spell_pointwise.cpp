#include <ATen/ops/arange.h>

#include <limits>

#include "graph/interpreter.h"
#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

using Kind = Activation::Kind;

Value operand(const Site& site, std::string_view name) {
  const Value tensor = site.arguments.tensor(name);
  if (tensor == kAbsent) return site.build.scalar(site.arguments.number(name));
  const std::optional<double> number = site.build.scalar_of(tensor);
  return number ? site.build.scalar(*number) : tensor;
}

auto arithmetic(Operation operation, bool reversed = false) {
  return [=](const Site& site) {
    if (!site.arguments.value("rounding_mode").isNone()) return kAbsent;
    const Value left = operand(site, reversed ? "other" : "self");
    Value right = operand(site, reversed ? "self" : "other");
    if (const double alpha = site.arguments.number("alpha", 1); alpha != 1)
      right = site.build.product(right, site.build.scalar(alpha));
    const bool scales = operation == Operation::kMultiply || operation == Operation::kDivide;
    return site.build.scalar_of(right) == (scales ? 1 : 0) ? left : site.build.arithmetic(operation, left, right);
  };
}

Value activate(const Site& site, Kind kind, double slope = 0) {
  return site.build.add(Activate{{kind, static_cast<float>(slope)}}, {site.first()}, site.node.shape);
}

auto activation(Kind kind) {
  return [=](const Site& site) { return activate(site, kind); };
}

Value gelu(const Site& site) {
  return activate(site, site.arguments.value("approximate").toStringView() == "tanh" ? Kind::kGeluTanh : Kind::kGelu);
}

Value elu(const Site& site) {
  const bool plain = site.arguments.number("scale") == 1 && site.arguments.number("input_scale") == 1;
  return plain ? activate(site, Kind::kElu, site.arguments.number("alpha")) : kAbsent;
}

Value along_channels(const Site& site, Value vector) {
  if (vector == kAbsent) return kAbsent;
  Shape shape(site.node.shape.size() - 1, 1);
  shape[0] = site.node.shape[1];
  return site.build.reshape(vector, shape);
}

Value with_weight_and_bias(const Site& site, Value map) {
  return site.build.sum(site.build.product(map, along_channels(site, site.arguments.tensor("weight"))),
                        along_channels(site, site.arguments.tensor("bias")));
}

Value group_norm(const Site& site, int64_t groups) {
  if (!is_map(site.node.shape)) return kAbsent;
  const Norm norm{
      .over = Norm::Over::kGroups, .groups = groups, .eps = static_cast<float>(site.arguments.number("eps"))};
  return with_weight_and_bias(site, site.build.normalise(site.first(), norm));
}

Value norm_by_stored_statistics(const Site& site) {
  const at::Tensor mean = site.build.constant_of(site.arguments.tensor("running_mean"));
  const at::Tensor variance = site.build.constant_of(site.arguments.tensor("running_var"));
  if (!mean.defined() || !variance.defined()) return kAbsent;
  const at::Tensor scale = variance.add(site.arguments.number("eps")).rsqrt();
  const Value scaled = site.build.product(site.first(), along_channels(site, site.build.constant(scale)));
  return with_weight_and_bias(site,
                              site.build.sum(scaled, along_channels(site, site.build.constant(mean.mul(scale).neg()))));
}

Value batch_or_instance_norm(const Site& site) {
  const bool own_statistics = site.arguments.number("training") != 0 || site.arguments.number("use_input_stats") != 0;
  return own_statistics ? group_norm(site, site.node.shape[1]) : norm_by_stored_statistics(site);
}

// Over the last axis, which becomes the channels of a map.
auto layer_norm(bool centred) {
  return [=](const Site& site) {
    const Shape& shape = site.node.shape;
    if (site.arguments.value("normalized_shape").toListRef().size() != 1) return kAbsent;
    Builder& build = site.build;
    const Shape as_rows =
        shape.size() == 4 && shape[0] == 1 ? shape : Shape{1, element_count(shape) / shape.back(), shape.back()};
    const bool planar = as_rows.size() == 4;
    const auto eps = static_cast<float>(site.arguments.number("eps", std::numeric_limits<float>::epsilon()));
    Value map = build.permute(build.reshape(site.first(), as_rows), planar ? Shape{0, 3, 1, 2} : Shape{0, 2, 1});
    map = build.normalise(map, {.over = Norm::Over::kPixel, .centred = centred, .eps = eps});
    const auto vector = [&](std::string_view name) {
      const Value given = site.arguments.tensor(name);
      return given == kAbsent ? kAbsent
                              : build.reshape(given, planar ? Shape{shape.back(), 1, 1} : Shape{shape.back(), 1});
    };
    map = build.sum(build.product(map, vector("weight")), vector("bias"));
    return build.permute(map, planar ? Shape{0, 2, 3, 1} : Shape{0, 2, 1});
  };
}

Value concat(const Site& site) {
  return site.build.add(Concat{site.arguments.axis("dim", site.node.shape.size())}, site.operands, site.node.shape);
}

Value softmax(const Site& site) {
  return site.build.add(Softmax{site.arguments.axis("dim", site.node.shape.size())}, {site.first()}, site.node.shape);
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

Spellings pointwise_spellings() {
  return {
      {"add", arithmetic(Operation::kAdd)},
      {"sub", arithmetic(Operation::kSubtract)},
      {"rsub", arithmetic(Operation::kSubtract, true)},
      {"mul", arithmetic(Operation::kMultiply)},
      {"div", arithmetic(Operation::kDivide)},
      {"true_divide", arithmetic(Operation::kDivide)},
      {"neg", [](const Site& site) { return site.build.product(site.first(), site.build.scalar(-1)); }},
      {"silu", activation(Kind::kSilu)},
      {"relu", activation(Kind::kLeakyRelu)},
      {"leaky_relu",
       [](const Site& site) { return activate(site, Kind::kLeakyRelu, site.arguments.number("negative_slope")); }},
      {"gelu", gelu},
      {"mish", activation(Kind::kMish)},
      {"sigmoid", activation(Kind::kSigmoid)},
      {"tanh", activation(Kind::kTanh)},
      {"elu", elu},
      {"group_norm", [](const Site& site) { return group_norm(site, site.arguments.value("num_groups").toInt()); }},
      {"batch_norm", batch_or_instance_norm},
      {"instance_norm", batch_or_instance_norm},
      {"layer_norm", layer_norm(true)},
      {"rms_norm", layer_norm(false)},
      {"cat", concat},
      {"concat", concat},
      {"concatenate", concat},
      {"softmax", softmax},
      {"_softmax", softmax},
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
