#pragma once

#include "ddim/sampling/solver.h"
#include "io/json.h"

namespace ddim::diffusers {

/// What a scheduler's config says of training. Its sampling preferences are left out.
Training training_from_scheduler(const Json& config);

/// For diffusers' DDIM and DDPM schedulers with this config, the options that give their images. DDIM's are left out if
/// none do.
std::vector<SolverOptions> solvers_like_diffusers(const Json& config, const Training& training);

}  // namespace ddim::diffusers
