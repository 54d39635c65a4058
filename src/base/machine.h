#pragma once

#include <cstdint>

namespace ddim {

/// The cores in the process's affinity mask, held to the quota of its container or job.
int usable_cores();

/// Bytes of memory, held to the limit of the process's container or job.
int64_t usable_memory();

/// Bytes of memory that this process holds now.
int64_t resident_memory();

/// Hands the system what the process has freed but still holds.
void return_freed_memory();

}  // namespace ddim
