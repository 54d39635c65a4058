#pragma once

#include "ddim/backends/engine.h"

namespace ddim {

/// Runs the module with LibTorch's own operators, in the batch size that a trace froze into it if there is one.
Engine libtorch_engine(const Module& module, const Example& example, int threads);

/// Whether the module takes two images at once, and lets one change its answer to the other.
bool mixes_images(const Module& module, const Example& example);

}  // namespace ddim
