#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "backends/cuda/kernels/launch.h"

// From tensors to what a kernel is told. An undefined tensor gives null.
namespace ddim::cuda {

int size_of(const at::Tensor& tensor, int axis);
/// The stride of an axis of length 1 means nothing and may be odd, so it is 0 here.
int64_t stride_of(const at::Tensor& tensor, int axis);

Map described(const at::Tensor& map);
ChannelValues channel_values(const at::Tensor& values);

/// `kWide` if every map allows 16-byte accesses, or else 1.
int channels_at_once(std::span<const Map> maps);

at::Tensor floats_beside(const at::Tensor& map, at::IntArrayRef shape);
/// Images x slices x channels x the three floats of `Moments`.
at::Tensor room_for_moments(const at::Tensor& map, int slices);
Moments* moments_in(const at::Tensor& moments);

/// On that map's device, and for its type.
void launch(const at::Tensor& map, int at_once, const decltype(Launch::arguments)& arguments);

}  // namespace ddim::cuda
