#pragma once

#include <filesystem>
#include <string>

#include "ddim/network.h"

namespace ddim {

/// Maps a NumPy array of real numbers in its own type. Its data is read only as it is used.
at::Tensor read_npy(const std::filesystem::path& path);

/// What precedes the data of a float32 array.
std::string npy_header(const Shape& shape);

}  // namespace ddim
