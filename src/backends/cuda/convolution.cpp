#include "backends/cuda/convolution.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/linear.h>

#include "backends/cuda/kernels/launch.h"

namespace ddim::cuda {
namespace {

using graph::Shape;

at::Tensor with_padded_channels(const at::Tensor& weight) {
  const auto missing = [&](int axis) { return (kWide - weight.size(axis) % kWide) % kWide; };
  Shape amounts(2 * weight.dim() - 4, 0);
  amounts.insert(amounts.end(), {0, missing(1), 0, missing(0)});
  return at::constant_pad_nd(weight, amounts);
}

// Along one axis, the two taps that fall on the same pixel are added.
at::Tensor phase_of(const at::Tensor& weight, int axis, int phase) {
  const int64_t first = 1 + phase;
  return at::cat({weight.narrow(axis, 0, first).sum(axis, true), weight.narrow(axis, first, 3 - first).sum(axis, true)},
                 axis);
}

}  // namespace

at::Tensor phases_of(const at::Tensor& weight) {
  std::vector<at::Tensor> phases(4);
  for (int i = 0; i < 4; ++i) phases[i] = phase_of(phase_of(weight, 2, i / 2), 3, i % 2);
  return at::cat(phases);
}

Convolution::Convolution(const graph::Convolve& convolve, at::Device device, at::ScalarType type,
                         const at::Tensor& bias)
    : weight_(convolve.weight.to(device)),
      window_(convolve.window),
      input_channels_(convolve.weight.size(1)),
      slices_(convolve.slices),
      depth_(convolve.depth),
      upsample_(convolve.upsample) {
  // PyTorch keeps a linear layer in float32 where it would round a convolution to TF32.
  if (convolve.is_pointwise() && (convolve.was_linear || type != at::kFloat)) {
    weight_ = (type == at::kFloat ? weight_ : with_padded_channels(weight_)).flatten(1).to(type).contiguous();
    input_channels_ = weight_.size(1);
    if (bias.defined() && bias.numel() == weight_.size(0)) bias_ = bias.flatten().contiguous().to(device).to(type);
    return;
  }
  if (convolve.is_of_volume()) {
    weight_ = with_padded_channels(weight_.unflatten(1, {depth_.taps, -1}).transpose(1, 2));
    weight_ = weight_.to(type, false, /*copy=*/true, at::MemoryFormat::ChannelsLast3d);
    input_channels_ = weight_.size(1);
    return;
  }
  if (convolve.depthwise) {
    input_channels_ = groups_ = weight_.size(0);
  } else {
    weight_ = with_padded_channels(weight_);
    input_channels_ = weight_.size(1);
  }
  if (convolve.upsample) weight_ = phases_of(weight_);
  weight_ = weight_.to(type, false, /*copy=*/true, at::MemoryFormat::ChannelsLast);
  for (size_t axis = 0; axis < window_.size(); ++axis) {
    graph::Sweep& sweep = window_[axis];
    const int64_t even = sweep.fill == graph::Sweep::Fill::kZeros ? std::min(sweep.pad_before, sweep.pad_after) : 0;
    padding_[axis] = {.pad_before = sweep.pad_before - even, .pad_after = sweep.pad_after - even, .fill = sweep.fill};
    sweep.pad_before = sweep.pad_after = even;
  }
}

at::Tensor Convolution::of_volume(const at::Tensor& map) const {
  at::Tensor volume = map.unflatten(1, {slices_, -1});
  if (upsample_) volume = volume.repeat_interleave(2, 2).repeat_interleave(2, 3);
  Shape strides;
  Shape even;
  Shape dilations;
  Shape uneven;
  for (const graph::Sweep& sweep : {depth_, window_[0], window_[1]}) {
    strides.push_back(sweep.stride);
    dilations.push_back(sweep.dilation);
    even.push_back(std::min(sweep.pad_before, sweep.pad_after));
    uneven.insert(uneven.begin(), {sweep.pad_before - even.back(), sweep.pad_after - even.back()});
  }
  volume = volume.permute({0, 4, 1, 2, 3});
  if (std::ranges::max(uneven) > 0) volume = at::constant_pad_nd(volume, uneven);
  return at::conv3d(volume, weight_, {}, strides, even, dilations).permute({0, 2, 3, 4, 1}).flatten(1, 2).contiguous();
}

at::Tensor Convolution::operator()(const at::Tensor& map) const {
  if (weight_.dim() == 5) return of_volume(map);
  if (weight_.dim() == 2) return at::linear(map, weight_, bias_);
  const auto& [down, across] = window_;
  return at::conv2d(map.permute({0, 3, 1, 2}), weight_, {}, {down.stride, across.stride},
                    {down.pad_before, across.pad_before}, {down.dilation, across.dilation}, groups_)
      .permute({0, 2, 3, 1})
      .contiguous();
}

}  // namespace ddim::cuda
