#pragma once

#include "ddim/base/reporter.h"
#include "io/json.h"
#include "outputs/output.h"

namespace ddim {

/// Joins arrays of one run in the order of their images, into what a single process would have written.
Json merge(const std::vector<std::filesystem::path>& files, const OutputOptions& output, const Reporter& reporter);

}  // namespace ddim
