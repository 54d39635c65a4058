#pragma once

#include "ddim/base/reporter.h"
#include "outputs/output.h"

namespace ddim {

struct Merged {
  int64_t first;
  int64_t count;
};

/// Joins arrays of one run in the order of their images, into what a single process would have written.
Merged merge(const std::vector<std::filesystem::path>& files, const OutputOptions& output, const Reporter& reporter);

}  // namespace ddim
