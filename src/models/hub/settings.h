#pragma once

#include <filesystem>
#include <string>

namespace ddim::hub {

struct Settings {
  /// With no slash at its end.
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  bool offline;
  long lookup_seconds;
  long download_seconds;
};

/// From the `HF_*` variables, as huggingface_hub reads them.
Settings settings_from_environment();

}  // namespace ddim::hub
