#pragma once

#include <filesystem>

#include "ddim/models/model.h"

namespace ddim {

/// Its training is empty unless it has a `ddim.json`.
Model load_torchscript(const std::filesystem::path& path, const Notify& notify);

}  // namespace ddim
