#pragma once

#include "ddim/backends/engine.h"
#include "ddim/base/module.h"

namespace ddim {

struct LibTorchEngine {
  std::unique_ptr<Engine> engine;
  /// The only batch size that a traced module takes, or zero.
  int64_t frozen_batch;
};

/// Runs the module with LibTorch's own operators. It needs no graph, and so takes what cannot be captured. `example` is
/// one image's inputs.
LibTorchEngine libtorch_engine(const Module& module, const std::vector<at::Tensor>& example,
                               const EngineOptions& options, Hardware hardware, const Notify& notify);

/// The module's `forward` as it runs on a device, from inputs on the host to an answer on the host.
Network forward_on(at::Device device, const Module& module);

/// Whether the module takes two images at once, and lets one change its answer to the other.
bool mixes_images(const Module& module, const std::vector<at::Tensor>& example);

}  // namespace ddim
