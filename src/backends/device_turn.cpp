#include "backends/device_turn.h"

#include <array>
#include <limits>

namespace ddim {

DeviceTurn::DeviceTurn(at::Device device) {
  static std::array<std::recursive_mutex, std::numeric_limits<c10::DeviceIndex>::max() + 1> mutexes;
  if (device.is_cpu()) return;
  lock_ = std::unique_lock(mutexes.at(device.index()));
  current_.reset_device(device);
}

}  // namespace ddim
