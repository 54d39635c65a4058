#pragma once

#include <string>

#include "ddim/runtime/sampler.h"

namespace ddim {

/// Reads a file from `ddim tune`, or a bundled plan's name. A plan that was fitted to another model is refused, and
/// one fitted at another guidance is reported.
Solver load_plan(const std::string& source, const Sampler& sampler, double guidance = 1, const Notify& notify = ignore);

}  // namespace ddim
