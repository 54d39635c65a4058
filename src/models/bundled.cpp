#include "models/bundled.h"

#include <dlfcn.h>

namespace ddim {
namespace fs = std::filesystem;

const fs::path& library_file() {
  static const fs::path file = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<const void*>(&library_file), &library);
    return fs::weakly_canonical(library.dli_fname);
  }();
  return file;
}

// They lie beside the library, so that an installation can be moved, and any program that links it finds them.
fs::path bundled_file(std::string_view folder, const std::string& name, std::string_view ending) {
  const fs::path path = library_file().parent_path() / "ddim" / "models" / folder / (name + std::string(ending));
  std::error_code ignored;
  return name.find('/') == std::string::npos && fs::exists(path, ignored) ? path : fs::path();
}

}  // namespace ddim
