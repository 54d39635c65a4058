#pragma once

#include "graph/cases.h"

namespace ddim {

/// A U-Net whose depth, widths, size, operators and spellings all come from the seed. Its name lists them.
/// With `sized_by_values`, the timestep or the label decides a shape in it, which no capture can follow.
Case random_network(int seed, bool sized_by_values = false);

}  // namespace ddim
