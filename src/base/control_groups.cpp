#include "base/control_groups.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace ddim {
namespace fs = std::filesystem;
namespace {

bool lists(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

// In the hierarchy of version 1 that has this controller, or for none in that of version 2.
fs::path own_group(const fs::path& root, const std::string& controller) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, group;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (lists(controllers, controller)) return group;
  }
  return {};
}

// The folders of the process's group and of its parents, as far up as they are mounted.
std::vector<fs::path> folders_for(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped;
    std::string top;
    std::string place;
    std::string type;
    std::string options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> place;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    if (type == "cgroup" && !lists(options, controller)) continue;
    // A container sees only its own part of the hierarchy.
    const fs::path below = own_group(root, type == "cgroup" ? controller : "").lexically_relative(top);
    folders.push_back(root / fs::path(place).relative_path());
    if (below.string().starts_with("..")) continue;
    for (const fs::path& level : below) folders.push_back(folders.back() / level);
  }
  return folders;
}

// "max" and -1 mean no limit.
double limit_in(const fs::path& file) {
  double limit = 0;
  return std::ifstream(file) >> limit && limit > 0 ? limit : INFINITY;
}

}  // namespace

GroupLimits group_limits(const fs::path& root) {
  GroupLimits limits{INFINITY, INFINITY};
  for (const fs::path& folder : folders_for(root, "cpu")) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      quota = limit_in(folder / "cpu.cfs_quota_us");
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (period > 0) limits.cores = std::min(limits.cores, quota / period);
  }
  for (const fs::path& folder : folders_for(root, "memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"})
      limits.bytes = std::min(limits.bytes, limit_in(folder / file));
  }
  return limits;
}

}  // namespace ddim
