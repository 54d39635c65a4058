#pragma once

#include <filesystem>
#include <string>

#include "ddim/sampler.h"

namespace ddim {

/// Reads a file from `ddim tune`, or a bundled plan's name. A plan that was fitted to another model is refused, and
/// one fitted at another guidance is reported.
Solver load_plan(const std::string& source, const Sampler& sampler, double guidance = 1, const Notify& notify = ignore);

/// Writes grey or RGB samples as one PNG, in place of any file that is there.
void save_grid(const std::filesystem::path& path, const at::Tensor& samples, Range range = {});

}  // namespace ddim
