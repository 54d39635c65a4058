#pragma once

#include <variant>

#include "backends/cuda/kernels/tiles.h"

namespace ddim::cuda {

struct Launch {
  Storage storage;
  /// `kWide` or 1.
  int channels_at_once;
  std::variant<Finish, GroupScales, PixelScales, Prepare, ConvolveTiles> arguments;
};

}  // namespace ddim::cuda
