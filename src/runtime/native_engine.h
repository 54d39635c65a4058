#pragma once

#include "ddim/backends/engine.h"

namespace ddim {

/// Compiles the module and checks the result against LibTorch's own answers. Throws the reason if it cannot.
Engine native_engine(const Module& module, const Example& example, const EngineOptions& options, const Notify& notify);

/// For the rest of the process. It is refused once weights have been packed for newer instructions.
void hold_to_avx2();

}  // namespace ddim
