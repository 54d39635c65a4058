#pragma once

#include <filesystem>

#include "ddim/sampling/images.h"

namespace ddim {

/// One of several processes that share out a run's images.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;

  /// A run of consecutive images, which may be empty.
  Images share_of(const Images& all) const;
  /// NAME.2-of-8.npy for NAME.npy.
  std::filesystem::path name_for(std::filesystem::path file) const;
};

/// From the variables of torchrun, MPI or srun, within those of a Slurm job array.
Shard shard_from_environment();

/// Which of this machine's processes it is, by the same launchers. Zero if none says.
int local_rank_from_environment();

}  // namespace ddim
