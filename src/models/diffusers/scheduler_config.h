#pragma once

#include "ddim/sampling/training.h"
#include "io/json.h"

namespace ddim::diffusers {

/// What a scheduler's config says of training. Its sampling preferences are left out.
Training training_from_scheduler(const Json& config);

/// For diffusers' DDIM and DDPM schedulers with this config, the flags that give their images. DDIM's are left out if
/// no flags do.
std::vector<std::string> flags_like_diffusers(const Json& config, const Training& training);

}  // namespace ddim::diffusers
