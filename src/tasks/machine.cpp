#include "tasks/machine.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace ddim {
namespace fs = std::filesystem;

double core_quota(const fs::path& mount, const fs::path& group) {
  double cores = std::numeric_limits<double>::infinity();
  for (fs::path level = group.relative_path();; level = level.parent_path()) {
    double quota = 0;
    double period = 0;
    // Versions 2 and 1 of control groups. "max" and -1 mean no quota.
    if (!(std::ifstream(mount / level / "cpu.max") >> quota >> period)) {
      std::ifstream(mount / "cpu" / level / "cpu.cfs_quota_us") >> quota;
      std::ifstream(mount / "cpu" / level / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, quota / period);
    if (level.empty()) return cores;
  }
}

int64_t usable_memory() {
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(installed, limit) : installed;
}

int64_t resident_memory() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

void pause_openmp(Pause kind) {
  constexpr int kResume = 0;
  const auto pause = reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (pause == nullptr) return;
  // LLVM's does not shut down while it rests.
  if (kind == Pause::kShutDown) pause(kResume);
  pause(static_cast<int>(kind));
}

int usable_cores() {
  cpu_set_t mask;
  double cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::") || line.find(":cpu,") != std::string::npos || line.find(":cpu:") != std::string::npos) {
      cores = std::min(cores, core_quota("/sys/fs/cgroup", line.substr(line.rfind(':') + 1)));
    }
  }
  return std::max(1, static_cast<int>(std::lround(cores)));
}

}  // namespace ddim
