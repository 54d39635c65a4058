#pragma once

#include <filesystem>
#include <optional>

#include "ddim/model.h"

namespace ddim {

struct Archive {
  Module module;
  /// Its `ddim.json`, if it has one.
  std::optional<Training> training;
};

Archive load_torchscript(const std::filesystem::path& path);

}  // namespace ddim
