#include <ATen/ops/zeros.h>

#include "base/rounding.h"
#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

// One for each axis after the channels.
using Sweeps = std::vector<Sweep>;

Sweeps sweeps_of(const Site& site, const at::Tensor& weight) {
  const size_t axes = weight.dim() - 2;
  const Shape strides = site.arguments.numbers("stride", axes, 1);
  const Shape dilations = site.arguments.numbers("dilation", axes, 1);
  const Shape paddings = site.arguments.numbers("padding", axes, 0);
  const c10::IValue padding = site.arguments.value("padding");
  Sweeps sweeps(axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    Sweep& sweep = sweeps[axis] = {weight.size(static_cast<int64_t>(axis) + 2), strides[axis], dilations[axis],
                                   paddings[axis], paddings[axis]};
    if (padding.isString() && padding.toStringView() == "same") {
      sweep.pad_before = (sweep.span() - 1) / 2;
      sweep.pad_after = sweep.span() / 2;
    }
  }
  return sweeps;
}

int64_t floor_divide(int64_t a, int64_t b) { return (a - (a % b + b) % b) / b; }

// Tap k of a transposed convolution adds input i to output stride * i + k * dilation - padding.
struct Landing {
  int64_t phase;
  int64_t shift;
};

Landing landing_of(const Sweep& sweep, int64_t tap) {
  const int64_t distance = tap * sweep.dilation - sweep.pad_before;
  const int64_t shift = floor_divide(distance, sweep.stride);
  return {distance - shift * sweep.stride, shift};
}

// Leaves out the outer taps that are zero for every output, as far as the padding allows.
Value convolve_trimmed(Builder& build, Value map, at::Tensor weight, Value bias, Sweeps sweeps) {
  for (int64_t axis = 0; axis < std::ssize(sweeps); ++axis) {
    Sweep& sweep = sweeps[axis];
    const auto is_zero = [&](int64_t tap) {
      return sweep.taps > 1 && !weight.select(axis + 2, tap).any().item<bool>();
    };
    for (; sweep.pad_before > 0 && is_zero(0); --sweep.pad_before) weight = weight.narrow(axis + 2, 1, --sweep.taps);
    for (; sweep.pad_after > 0 && is_zero(-1); --sweep.pad_after) weight = weight.narrow(axis + 2, 0, --sweep.taps);
  }
  return build.convolve(map, weight, bias, sweeps);
}

// The phases share one convolution if that is 3 x 3, for Winograd, or 1 x 1. Otherwise each has fewer taps by itself.
Value convolve_phases(Builder& build, Value map, const at::Tensor& weights, Value bias, const Sweeps& sweeps) {
  const int64_t phases = weights.size(0);
  const auto all_have = [&](int64_t taps) {
    return std::ranges::count(sweeps, taps, &Sweep::taps) == std::ssize(sweeps);
  };
  if (all_have(1) || (all_have(3) && sweeps.size() > 1)) {
    if (bias != kAbsent)
      bias = build.reshape(build.broadcast(bias, {phases, weights.size(1)}), {phases * weights.size(1)});
    return build.convolve(map, weights.flatten(0, 1), bias, sweeps);
  }
  std::vector<Value> parts;
  for (const at::Tensor& weight : weights.unbind()) parts.push_back(convolve_trimmed(build, map, weight, bias, sweeps));
  return build.join(parts, 1);
}

// Phases x outputs x inputs x the taps of `plain`.
at::Tensor weights_by_phase(const at::Tensor& stored, const Sweeps& given, const Sweeps& plain) {
  at::Tensor weight = stored.transpose(0, 1).unsqueeze(0);
  for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
    Shape shape = weight.sizes().vec();
    shape[axis + 3] = plain[axis].taps;
    shape.insert(shape.begin() + 1, given[axis].stride);
    const at::Tensor split = at::zeros(shape);
    for (int64_t tap = 0; tap < given[axis].taps; ++tap) {
      const auto [phase, shift] = landing_of(given[axis], tap);
      split.select(1, phase).select(axis + 3, plain[axis].pad_before - shift).copy_(weight.select(axis + 3, tap));
    }
    weight = split.flatten(0, 1);
  }
  return weight;
}

// A plain convolution makes each phase of the output as channels of its own, and a view interleaves them.
Value transposed_convolution(const Site& site, const at::Tensor& stored, const Sweeps& given) {
  Builder& build = site.build;
  const Shape& from = build.shape(site.first());
  const Shape& to = site.node.shape;
  const int64_t axes = std::ssize(given);
  Sweeps plain;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t before = std::max<int64_t>(landing_of(given[axis], given[axis].taps - 1).shift, 0);
    const int64_t taps = before + std::max<int64_t>(-landing_of(given[axis], 0).shift, 0) + 1;
    const int64_t needed = divide_up(to[axis + 2], given[axis].stride);
    plain.push_back({.taps = taps,
                     .pad_before = before,
                     .pad_after = std::max<int64_t>(needed + taps - 1 - before - from[axis + 2], 0)});
  }
  Value map = convolve_phases(build, site.first(), weights_by_phase(stored, given, plain),
                              site.arguments.tensor("bias"), plain);
  Shape apart(2 * axes + 1, to[1]);
  Shape order{axes};
  Shape interleaved{1, to[1]};
  for (int64_t axis = 0; axis < axes; ++axis) {
    apart[axis] = given[axis].stride;
    apart[axes + 1 + axis] = build.shape(map)[axis + 2];
    order.insert(order.end(), {axes + 1 + axis, axis});
    interleaved.push_back(apart[axis] * apart[axes + 1 + axis]);
  }
  map = build.reshape(build.permute(build.reshape(map, apart), order), interleaved);
  for (int64_t axis = 2; axis < axes + 2; ++axis) map = build.narrow(map, axis, 0, to[axis]);
  return map;
}

// A plain convolution for every few groups, with zeros between them: one group alone may be too narrow for a vector.
Value grouped_convolution(const Site& site, const at::Tensor& weight, int64_t groups, const Sweeps& sweeps) {
  constexpr int64_t kEnoughOutputs = 32;
  Builder& build = site.build;
  const int64_t inputs = weight.size(1);
  const int64_t outputs = weight.size(0) / groups;
  const Value bias = site.arguments.tensor("bias");
  const int64_t count = divide_up(groups, divide_up(kEnoughOutputs, outputs));
  std::vector<Value> parts;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = groups * i / count;
    const int64_t size = groups * (i + 1) / count - first;
    Shape shape = weight.sizes().vec();
    shape[0] = size * outputs;
    shape[1] = size * inputs;
    const at::Tensor blocks = at::zeros(shape);
    for (int64_t group = 0; group < size; ++group) {
      blocks.narrow(0, group * outputs, outputs)
          .narrow(1, group * inputs, inputs)
          .copy_(weight.narrow(0, (first + group) * outputs, outputs));
    }
    parts.push_back(build.convolve(build.narrow(site.first(), 1, first * inputs, shape[1]), blocks,
                                   bias == kAbsent ? kAbsent : build.narrow(bias, 0, first * outputs, shape[0]),
                                   sweeps));
  }
  return build.join(parts, 1);
}

auto convolution(bool always_transposed) {
  return [=](const Site& site) {
    const Shape& shape = site.node.shape;
    const at::Tensor weight = site.build.constant_of(site.arguments.tensor("weight"));
    if (!weight.defined() || !(is_map(shape) || is_volume(shape)) || weight.dim() != std::ssize(shape)) return kAbsent;
    const int64_t groups = site.arguments.value("groups").toInt();
    const Sweeps sweeps = sweeps_of(site, weight);
    if (always_transposed || site.arguments.number("transposed") != 0)
      return groups == 1 ? transposed_convolution(site, weight, sweeps) : kAbsent;
    const bool depthwise = groups == weight.size(0) && weight.size(1) == 1;
    if (groups == 1 || (depthwise && is_map(shape)))
      return site.build.convolve(site.first(), weight, site.arguments.tensor("bias"), sweeps);
    return depthwise ? kAbsent : grouped_convolution(site, weight, groups, sweeps);
  };
}

}  // namespace

Spellings convolution_spellings() {
  return {{"conv1d", convolution(false)},          {"conv2d", convolution(false)},
          {"conv3d", convolution(false)},          {"convolution", convolution(false)},
          {"_convolution", convolution(false)},    {"_convolution_mode", convolution(false)},
          {"conv_transpose1d", convolution(true)}, {"conv_transpose2d", convolution(true)},
          {"conv_transpose3d", convolution(true)}};
}

}  // namespace ddim::graph
