#pragma once

#include <filesystem>

namespace ddim {

/// The tightest limits of this process's control groups and all their parents, in version 1 or 2. Infinite where none
/// is set.
struct GroupLimits {
  double cores;
  double bytes;
};

/// `root` stands for "/".
GroupLimits group_limits(const std::filesystem::path& root = "/");

}  // namespace ddim
