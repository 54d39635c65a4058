#pragma once

#include <filesystem>

#include "ddim/model.h"

namespace ddim::diffusers {

/// Gives the path of a file in a model's folder, fetching it if need be, or nothing if there is no such file.
using FindFile = std::function<std::optional<std::filesystem::path>(const std::string& relative_path)>;

/// Its training lacks whatever the configs do not say.
Model load_folder(const std::string& name, const FindFile& find, const Notify& notify);

}  // namespace ddim::diffusers
