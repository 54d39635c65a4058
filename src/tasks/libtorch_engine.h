#pragma once

#include "ddim/engine.h"

namespace ddim {

/// Runs the module with LibTorch's own operators, in the batch size that a trace froze into it if there is one.
Engine libtorch_engine(const Module& module, const Example& example, int threads);

}  // namespace ddim
