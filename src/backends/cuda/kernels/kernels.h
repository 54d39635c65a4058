#pragma once

#include "backends/cuda/kernels/maps.h"
#include "backends/cuda/kernels/norms.h"

// A kernel has its `kThreads`, its `Shared` memory, its number of `blocks`, and what it does to `run` one. A block has
// its `index`, and `each_thread(phase)`, which runs the phase on every thread and then waits for them all. Only
// shared and global memory carry over from one phase to the next, so a CPU may also run a phase as a loop.
namespace ddim::cuda {

/// Calls `start(kernel, arguments)` with the kernel that the launch asks for.
template <class Start>
void with_kernel(const Launch& launch, const Start& start) {
  const auto choose = [&]<class T, int kCount>() {
    if (const auto* job = std::get_if<Finish>(&launch.arguments)) start(FinishKernel<T, kCount>{}, *job);
    if (const auto* job = std::get_if<Prepare>(&launch.arguments)) start(PrepareKernel<T, kCount>{}, *job);
    if (const auto* job = std::get_if<PixelScales>(&launch.arguments)) start(PixelScalesKernel<T, kCount>{}, *job);
    if (const auto* job = std::get_if<GroupScales>(&launch.arguments)) start(GroupScalesKernel{}, *job);
  };
  const auto choose_width = [&]<class T>() {
    launch.channels_at_once == kWide ? choose.template operator()<T, kWide>() : choose.template operator()<T, 1>();
  };
  if (launch.storage == Storage::kFloat32) choose_width.template operator()<float>();
  if (launch.storage == Storage::kFloat16) choose_width.template operator()<c10::Half>();
  if (launch.storage == Storage::kBfloat16) choose_width.template operator()<c10::BFloat16>();
}

}  // namespace ddim::cuda
