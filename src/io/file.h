#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include "ddim/base/identity.h"

namespace ddim {

/// With its dot, and in small letters.
std::string lower_extension(const std::filesystem::path& path);

/// Opens a regular file, or says why it cannot be read.
std::ifstream open_file(const std::filesystem::path& path);

/// Up to the first `length` bytes.
std::string read_start(const std::filesystem::path& path, size_t length);

/// A whole file of at most `limit` bytes.
std::string read_file(const std::filesystem::path& path, uintmax_t limit);

/// A clone made without Git LFS has a short text in place of each large file.
void refuse_lfs_pointer(const std::filesystem::path& path);

/// Identifies the contents of files. It is no defence against a forger.
std::string hash_files(std::span<const std::filesystem::path> paths);
std::string hash_text(std::string_view text);

/// A file is named without its folder, which may be private.
Identity identify(const std::filesystem::path& path);

/// One name for a file, however it is reached and whether or not it exists.
std::filesystem::path real_path(const std::filesystem::path& path);

}  // namespace ddim
