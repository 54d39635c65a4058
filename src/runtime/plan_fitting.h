#pragma once

#include "runtime/plan_file.h"

namespace ddim {

/// Fits a plan of `calls` steps to the converged paths of the practice images, with no data and no gradients.
FittedPlan fit_plan(const Sampler& sampler, const Images& practice, int calls, std::optional<Clip> clip,
                    const Reporter& reporter);

}  // namespace ddim
