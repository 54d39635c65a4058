#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

// Copies between the host and a device, which do not wait for the device. They can only where the host's memory is
// pinned.
namespace ddim {

/// It is done before anything that is started later on the device. The host may read `to` once it has waited.
inline void start_copy(const at::Tensor& from, const at::Tensor& to) {
  to.copy_(from.is_cpu() && !to.is_cpu() ? from.contiguous().pin_memory() : from, /*non_blocking=*/true);
}

/// A tensor that is undefined, or there already, is returned as it is.
inline at::Tensor on_device(const at::Tensor& tensor, at::Device device) {
  if (!tensor.defined() || tensor.device() == device) return tensor;
  at::Tensor there = at::empty(tensor.sizes(), tensor.options().device(device));
  start_copy(tensor, there);
  return there;
}

/// Floats on the host, for `start_copy` from that device.
inline at::Tensor landing_for(at::IntArrayRef shape, at::Device device) {
  return at::empty(shape, at::dtype(at::kFloat).pinned_memory(!device.is_cpu()));
}

}  // namespace ddim
