#pragma once

#include <filesystem>

namespace ddim {

/// The cores in the process's affinity mask, held to its container's quota.
int usable_cores();

/// With the values of `omp_pause_resource_t`.
enum class Pause { kRest = 1, kShutDown = 2 };

/// Acts on the OpenMP that LibTorch brings, if it brings one.
void pause_openmp(Pause kind);

/// Bytes of memory, held to the container's limit.
int64_t usable_memory();

/// Bytes of memory that this process holds now.
int64_t resident_memory();

/// Cores' worth of time that the control group `group` and its parents allow. Infinite if they set no quota.
double core_quota(const std::filesystem::path& mount, const std::filesystem::path& group);

}  // namespace ddim
