#pragma once

#include "backends/backend.h"

namespace ddim::cuda {

/// For a device with its index. Without a `Driver` for its type, it refuses every graph.
std::unique_ptr<Backend> backend(at::Device device);

}  // namespace ddim::cuda
