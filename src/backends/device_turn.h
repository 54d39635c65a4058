#pragma once

#include <c10/core/DeviceGuard.h>

#include <mutex>

namespace ddim {

/// Makes a device the current one, and keeps it from the process's other threads. Batches then follow each other on
/// its one stream, and one is written out while the next is made. A CPU is not kept from anyone.
class DeviceTurn {
 public:
  explicit DeviceTurn(at::Device device);

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  c10::OptionalDeviceGuard current_;
};

}  // namespace ddim
