#pragma once

#include "backends/backend.h"

namespace ddim::cpu {

/// `avx2_at_most` holds for the rest of the process, and is refused once newer instructions have been used.
std::unique_ptr<Backend> backend(bool avx2_at_most = false);

}  // namespace ddim::cpu
