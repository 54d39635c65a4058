#include "base/control_groups.h"

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>

namespace ddim {
namespace {

namespace fs = std::filesystem;

std::pair<double, double> limits_with(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::path(testing::TempDir()) / ("ddim-groups-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }
  const GroupLimits limits = group_limits(root);
  fs::remove_all(root);
  return {limits.cores, limits.bytes};
}

TEST(ControlGroups, ASlurmJobLimitsItsSteps) {
  EXPECT_EQ(limits_with({{"proc/self/cgroup", "0::/slurm/job_7/step_0"},
                         {"proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw"},
                         {"sys/fs/cgroup/slurm/job_7/cpu.max", "300000 100000"},
                         {"sys/fs/cgroup/slurm/job_7/memory.max", "8000"},
                         {"sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000"},
                         {"sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max"},
                         {"sys/fs/cgroup/slurm/job_8/memory.max", "10"}}),
            std::pair(3.0, 8000.0));
}

TEST(ControlGroups, AContainerOfVersion1SeesItsOwnPart) {
  EXPECT_EQ(
      limits_with({{"proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/a/inner\n3:memory:/docker/a\n0::/"},
                   {"proc/self/mountinfo",
                    "1 0 0:1 /docker/a /sys/fs/cgroup/cpuacct,cpu ro - cgroup cgroup rw,cpuacct,cpu\n"
                    "2 0 0:2 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory"},
                   {"sys/fs/cgroup/cpuacct,cpu/cpu.cfs_quota_us", "-1"},
                   {"sys/fs/cgroup/cpuacct,cpu/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/cpuacct,cpu/inner/cpu.cfs_quota_us", "150000"},
                   {"sys/fs/cgroup/cpuacct,cpu/inner/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"}}),
      std::pair(1.5, 4096.0));
}

TEST(ControlGroups, WithoutAnyThereIsNoLimit) {
  EXPECT_EQ(limits_with({}), (std::pair<double, double>(INFINITY, INFINITY)));
}

}  // namespace
}  // namespace ddim
