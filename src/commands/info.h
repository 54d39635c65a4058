#pragma once

#include "commands/job.h"
#include "io/json.h"

namespace ddim {

/// What a model is, how it was trained and how much of it runs native; or, for an output of ddim, its record.
Json info(const JobOptions& options, const Reporter& reporter);

}  // namespace ddim
