#include "backends/cuda/convolution.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/linear.h>

#include "backends/cuda/kernels/launch.h"

namespace ddim::cuda {
namespace {

at::Tensor with_padded_channels(const at::Tensor& weight) {
  const auto missing = [&](int axis) { return (kWide - weight.size(axis) % kWide) % kWide; };
  return at::constant_pad_nd(weight, {0, 0, 0, 0, 0, missing(1), 0, missing(0)});
}

// Along one axis, the two taps that fall on the same pixel are added.
at::Tensor phase_of(const at::Tensor& weight, int axis, int phase) {
  const int64_t first = 1 + phase;
  return at::cat({weight.narrow(axis, 0, first).sum(axis, true), weight.narrow(axis, first, 3 - first).sum(axis, true)},
                 axis);
}

at::Tensor phases_of(const at::Tensor& weight) {
  std::vector<at::Tensor> phases(4);
  for (int i = 0; i < 4; ++i) phases[i] = phase_of(phase_of(weight, 2, i / 2), 3, i % 2);
  return at::cat(phases);
}

}  // namespace

Convolution::Convolution(const graph::Convolve& convolve, at::Device device, at::ScalarType type)
    : weight_(convolve.weight.to(device)), window_(convolve.window), input_channels_(convolve.weight.size(1)) {
  // PyTorch keeps a linear layer in float32 where it would round a convolution to TF32.
  if (convolve.was_linear && type == at::kFloat && window_ == graph::Window{}) {
    weight_ = weight_.flatten(1).contiguous();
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
    const int64_t even = std::min(sweep.pad_before, sweep.pad_after);
    padding_[axis] = {.pad_before = sweep.pad_before - even, .pad_after = sweep.pad_after - even};
    sweep.pad_before = sweep.pad_after = even;
  }
}

at::Tensor Convolution::operator()(const at::Tensor& map) const {
  if (weight_.dim() == 2) return at::linear(map, weight_);
  const auto& [down, across] = window_;
  return at::conv2d(map.permute({0, 3, 1, 2}), weight_, {}, {down.stride, across.stride},
                    {down.pad_before, across.pad_before}, {down.dilation, across.dilation}, groups_)
      .permute({0, 2, 3, 1})
      .contiguous();
}

}  // namespace ddim::cuda
