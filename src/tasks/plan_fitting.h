#pragma once

#include "tasks/plan_file.h"

namespace ddim {

/// Fits a plan of `calls` steps to the converged paths of the practice images, with no data and no gradients.
FittedPlan fit_plan(const Sampler& sampler, const Images& practice, int calls, std::optional<Clip> clip,
                    const Reporter& reporter);

/// The root of the mean squared difference, on a scale where the data's range is 1.
double distance_between(const at::Tensor& samples, const at::Tensor& others, Range range);

}  // namespace ddim
