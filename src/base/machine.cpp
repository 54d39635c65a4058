#include "base/machine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "base/control_groups.h"

namespace ddim {

int64_t usable_memory() {
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return static_cast<int64_t>(std::min(installed, group_limits().bytes));
}

void return_freed_memory() { malloc_trim(0); }

int64_t resident_memory() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

int usable_cores() {
  cpu_set_t mask;
  const double cores =
      sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  return std::max(1, static_cast<int>(std::lround(std::min(cores, group_limits().cores))));
}

}  // namespace ddim
