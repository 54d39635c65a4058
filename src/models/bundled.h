#pragma once

#include <filesystem>
#include <string>

namespace ddim {

/// A file that comes with ddim, such as "plans/" + "mnist-6" + ".json". Empty if there is none of that name.
std::filesystem::path bundled_file(std::string_view folder, const std::string& name, std::string_view ending);

}  // namespace ddim
