#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

namespace ddim {

/// Notices, without reading them, that files have been changed, replaced, made or removed.
class FileStamps {
 public:
  /// Call it before reading the file.
  void add(const std::filesystem::path& path) { stamps_.try_emplace(path, stamp_of(path)); }

  bool are_current() const {
    return std::ranges::all_of(stamps_, [](const auto& entry) { return stamp_of(entry.first) == entry.second; });
  }

 private:
  using Stamp = std::array<int64_t, 4>;

  // Unlike the time of the last write, that of the last change cannot be set back.
  static Stamp stamp_of(const std::filesystem::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return {};
    return {static_cast<int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }

  std::map<std::filesystem::path, Stamp> stamps_;
};

}  // namespace ddim
