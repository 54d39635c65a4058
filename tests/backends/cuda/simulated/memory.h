#pragma once

#include <ATen/ATen.h>

#include <functional>

// A device that exists only in tests: LibTorch's spare device key, named "sim". It has the rules of a GPU. The host
// cannot touch its memory, its operators refuse tensors from elsewhere, and it counts what a GPU would be slowed by.
//
// DDIM_SIM_BYTES sets its memory. DDIM_SIM_LOG names a file that gets a line for each event.
namespace ddim::simulated {

constexpr at::DeviceType kType = at::kPrivateUse1;
constexpr c10::DeviceIndex kDevices = 2;

enum class Event { kLaunch, kCopy, kWait, kReplay };

void note(Event event, std::string_view name);
int64_t count_of(Event event);

int64_t memory_limit();

c10::DeviceIndex current_index();
c10::Allocator* allocator();
bool is_pinned(const void* pointer);

/// Where the simulation itself reaches the device's memory. Any other pointer is an error.
void* behind(const void* pointer);

/// The same for a whole tensor. It does not keep the memory alive.
at::Tensor host_view(const at::Tensor& tensor);

/// Does a launch's work now, and notes it for replays if it is being recorded. It has raw pointers, as a GPU has.
void start(std::string_view name, const std::function<void()>& work);

/// The host waits, which is an error in a recording. Copies to the host arrive only now.
void wait(std::string_view reason);
void deliver_at_next_wait(std::function<void()> deliver);
void refuse_if_recording(std::string_view what);

std::function<void()> record(const std::function<void()>& work);

}  // namespace ddim::simulated
