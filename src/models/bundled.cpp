#include "models/bundled.h"

#include <dlfcn.h>

namespace ddim {
namespace fs = std::filesystem;
namespace {

// They lie beside the library, so that an installation can be moved, and any program that links it finds them.
const fs::path& models_folder() {
  static const fs::path folder = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<const void*>(&models_folder), &library);
    return fs::canonical(library.dli_fname).parent_path() / "ddim" / "models";
  }();
  return folder;
}

}  // namespace

fs::path bundled_file(std::string_view folder, const std::string& name, std::string_view ending) {
  const fs::path path = models_folder() / folder / (name + std::string(ending));
  std::error_code ignored;
  return name.find('/') == std::string::npos && fs::exists(path, ignored) ? path : fs::path();
}

}  // namespace ddim
