#pragma once

#include <filesystem>
#include <string>

namespace ddim {

/// The shared library that this code is in.
const std::filesystem::path& library_file();

/// A file that comes with ddim, such as "plans/" + "mnist-6" + ".json". Empty if there is none of that name.
std::filesystem::path bundled_file(std::string_view folder, const std::string& name, std::string_view ending);

}  // namespace ddim
