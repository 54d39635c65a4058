#pragma once

#include "backends/backend.h"

namespace ddim {

/// That of the device that the options ask for. One that is missing is an error that says what to install.
std::unique_ptr<Backend> choose_backend(const EngineOptions& options);

/// The GPUs by name, or why there is none.
std::string describe_gpus();

}  // namespace ddim
