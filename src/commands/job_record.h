#pragma once

#include "commands/job.h"
#include "outputs/record.h"

namespace ddim {

Json make_record(const JobOptions& options, const Job& job);

/// What a page calls the model: what the user typed, unless that leaves the working folder and so may be private.
std::string model_title(const std::string& source, const Sampler& sampler);

}  // namespace ddim
