#pragma once

#include "graph/cases.h"

namespace ddim {

/// A U-Net whose depth, widths, size, operators and spellings all come from the seed. Its name lists them.
Case random_network(int seed);

}  // namespace ddim
