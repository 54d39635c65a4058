#pragma once

#include "runtime/make_engine.h"

namespace ddim {

/// Captures the module, has the back end compile it, and checks the result against LibTorch's own answers. Throws the
/// reason if it cannot.
std::unique_ptr<Engine> checked_engine(const Backend& backend, const Module& module, const Example& example,
                                       const EngineOptions& options, const Notify& notify);

}  // namespace ddim
