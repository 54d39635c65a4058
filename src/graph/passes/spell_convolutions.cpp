#include <ATen/ops/zeros.h>

#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

Window window_of(const Site& site, const at::Tensor& weight) {
  const size_t axes = weight.dim() - 2;
  const Shape strides = site.arguments.numbers("stride", axes, 1);
  const Shape dilations = site.arguments.numbers("dilation", axes, 1);
  const Shape paddings = site.arguments.numbers("padding", axes, 0);
  const c10::IValue padding = site.arguments.value("padding");
  Window window;
  for (size_t axis = 0; axis < axes; ++axis) {
    Sweep& sweep = window[axis] = {weight.size(static_cast<int64_t>(axis) + 2), strides[axis], dilations[axis],
                                   paddings[axis], paddings[axis]};
    if (padding.isString() && padding.toStringView() == "same") {
      sweep.pad_before = (sweep.span() - 1) / 2;
      sweep.pad_after = sweep.span() / 2;
    }
  }
  return window;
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
Value convolve_trimmed(Builder& build, Value map, at::Tensor weight, Value bias, Window window) {
  for (int axis = 0; axis < 2; ++axis) {
    Sweep& sweep = window[axis];
    const auto is_zero = [&](int64_t tap) {
      return sweep.taps > 1 && !weight.select(axis + 2, tap).any().item<bool>();
    };
    for (; sweep.pad_before > 0 && is_zero(0); --sweep.pad_before) weight = weight.narrow(axis + 2, 1, --sweep.taps);
    for (; sweep.pad_after > 0 && is_zero(-1); --sweep.pad_after) weight = weight.narrow(axis + 2, 0, --sweep.taps);
  }
  return build.convolve(map, weight, bias, window);
}

// The phases share one convolution if that is 3 x 3, for Winograd, or 1 x 1. Otherwise each has fewer taps by itself.
Value convolve_phases(Builder& build, Value map, const at::Tensor& weights, Value bias, const Window& window) {
  const int64_t phases = weights.size(0);
  if (window[0].taps == window[1].taps && (window[0].taps == 3 || window[0].taps == 1)) {
    if (bias != kAbsent)
      bias = build.reshape(build.broadcast(bias, {phases, weights.size(1)}), {phases * weights.size(1)});
    return build.convolve(map, weights.flatten(0, 1), bias, window);
  }
  std::vector<Value> parts;
  for (const at::Tensor& weight : weights.unbind()) parts.push_back(convolve_trimmed(build, map, weight, bias, window));
  Shape shape = build.shape(parts[0]);
  shape[1] *= phases;
  return build.add(Concat{1}, parts, shape);
}

// A plain convolution makes each phase of the output as channels of its own, and a view interleaves them.
Value transposed_convolution(const Site& site, const at::Tensor& stored, const Window& given) {
  Builder& build = site.build;
  Shape from = build.shape(site.first());
  Shape to = site.node.shape;
  from.resize(4, 1);
  to.resize(4, 1);
  Window window;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t before = std::max<int64_t>(landing_of(given[axis], given[axis].taps - 1).shift, 0);
    const int64_t taps = before + std::max<int64_t>(-landing_of(given[axis], 0).shift, 0) + 1;
    const int64_t needed = (to[axis + 2] + given[axis].stride - 1) / given[axis].stride;
    window[axis] = {.taps = taps,
                    .pad_before = before,
                    .pad_after = std::max<int64_t>(needed + taps - 1 - before - from[axis + 2], 0)};
  }
  const auto& [down, across] = given;
  const at::Tensor taps = stored.reshape({from[1], to[1], down.taps, across.taps}).permute({2, 3, 1, 0});
  const at::Tensor weight = at::zeros({down.stride, across.stride, to[1], from[1], window[0].taps, window[1].taps});
  for (int64_t y = 0; y < down.taps; ++y) {
    for (int64_t x = 0; x < across.taps; ++x) {
      const Landing row = landing_of(down, y);
      const Landing column = landing_of(across, x);
      weight[row.phase][column.phase]
          .select(2, window[0].pad_before - row.shift)
          .select(2, window[1].pad_before - column.shift)
          .copy_(taps[y][x]);
    }
  }
  Value map = convolve_phases(build, build.reshape(site.first(), from), weight.flatten(0, 1),
                              site.arguments.tensor("bias"), window);
  const int64_t height = build.shape(map)[2];
  const int64_t width = build.shape(map)[3];
  map = build.permute(build.reshape(map, {down.stride, across.stride, to[1], height, width}), {2, 3, 0, 4, 1});
  map = build.reshape(map, {1, to[1], height * down.stride, width * across.stride});
  return build.narrow(build.narrow(map, 2, 0, to[2]), 3, 0, to[3]);
}

auto convolution(bool always_transposed) {
  return [=](const Site& site) {
    const at::Tensor weight = site.build.constant_of(site.arguments.tensor("weight"));
    if (!weight.defined() || !is_map(site.node.shape) || weight.dim() != std::ssize(site.node.shape)) return kAbsent;
    const bool transposed = always_transposed || site.arguments.number("transposed") != 0;
    const int64_t groups = site.arguments.value("groups").toInt();
    const bool depthwise = !transposed && groups == weight.size(0) && weight.size(1) == 1;
    if (groups != 1 && !depthwise) return kAbsent;
    const Window window = window_of(site, weight);
    if (transposed) return transposed_convolution(site, weight, window);
    return site.build.convolve(site.first(), weight, site.arguments.tensor("bias"), window);
  };
}

}  // namespace

Spellings convolution_spellings() {
  return {{"conv1d", convolution(false)},
          {"conv2d", convolution(false)},
          {"convolution", convolution(false)},
          {"_convolution", convolution(false)},
          {"_convolution_mode", convolution(false)},
          {"conv_transpose1d", convolution(true)},
          {"conv_transpose2d", convolution(true)}};
}

}  // namespace ddim::graph
