#pragma once

#include <string>

#include "ddim/base/identity.h"
#include "ddim/base/network.h"

namespace ddim {

/// A network as LibTorch runs it.
struct Module {
  Network forward;
  /// The same network, made faster at a cost in start-up time.
  std::function<Network()> optimize;
  /// How many tensors `forward` takes.
  int min_inputs = 0;
  int max_inputs = 0;
  /// Of its weights, as they are stored.
  int64_t bytes = 0;
  /// The hash is of all that defines it, or empty if that is unknown.
  Identity identity{};
  /// Why watching one call would not reveal what every call does. Empty if it would.
  std::string why_not_capturable{};
  /// Whether it has a batch norm without stored statistics, through which images may affect each other.
  bool normalises_by_batch = false;
  /// Batch sizes that a trace may have frozen in, likeliest first.
  std::vector<int64_t> suspected_batches{};
  /// A copy with its weights on another device. Empty if it works wherever its inputs are.
  std::function<Module(at::Device)> moved_to{};

  Module on(at::Device device) const { return moved_to && !device.is_cpu() ? moved_to(device) : *this; }
};

}  // namespace ddim
