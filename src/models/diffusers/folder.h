#pragma once

#include <filesystem>

#include "ddim/models/model.h"

namespace ddim::diffusers {

/// Gives the path of a file in a model's folder, fetching it if need be, or nothing if there is no such file.
using FindFile = std::function<std::optional<std::filesystem::path>(const std::string& relative_path)>;

struct Folder {
  std::string name;
  FindFile find;
  /// The names in a subfolder. Empty where they cannot be listed.
  std::function<std::vector<std::string>(const std::string& relative_path)> list{};
  /// For a training checkpoint, the scheduler config of its run, if that has been saved.
  std::optional<std::filesystem::path> run_scheduler{};
};

/// Its training lacks whatever the configs do not say.
Model load_folder(const Folder& folder, const Notify& notify);

}  // namespace ddim::diffusers
