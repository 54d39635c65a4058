#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <string>

#include "backends/cuda/kernels/launch.h"

namespace ddim::cuda {

struct DeviceFacts {
  std::string name;
  std::string instruction_set;
  int64_t bytes;
  int multiprocessors;
  /// Whether it can launch `ConvolveTiles`.
  bool convolves_tiles;
};

/// Starts again all that was recorded, on the same memory.
using Replay = std::function<void()>;

/// What the back end needs of a device beyond LibTorch's operators. It acts on the current device and stream.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual DeviceFacts describe(at::Device device) const = 0;
  virtual void launch(const Launch& launch) const = 0;

  /// Records what `work` starts, which must not touch the host. It may run `work` several times. What the last run
  /// allocates belongs to the recording, and holds nothing until it is replayed.
  virtual Replay record(const std::function<void()>& work) const = 0;
};

/// For the rest of the process. Call it before any engine is made.
void register_driver(at::DeviceType type, const Driver& driver);

/// Null if there is none.
const Driver* driver_for(at::DeviceType type);

}  // namespace ddim::cuda
