#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

#include "ddim/base/range.h"

namespace ddim {

/// Writes grey or RGB samples as one PNG, in place of any file that is there.
void save_grid(const std::filesystem::path& path, const at::Tensor& samples, Range range = {});

}  // namespace ddim
