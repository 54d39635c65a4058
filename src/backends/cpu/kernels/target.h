#pragma once

#include <cstdint>
#include <string>

#include "base/rounding.h"

namespace ddim::cpu {

/// What the kernels need to know of the instruction set that Highway chose for this processor.
struct Target {
  std::string name;
  /// Floats in a vector.
  int64_t lanes;
  /// Columns in a panel of a packed matrix.
  int64_t panel_width;
  /// Whether int16 products are faster than float ones.
  bool gains_from_int16;
  /// Whether it adds as many vectors as it multiplies, at the same time: see `PackedMatrix`.
  bool gains_from_pairs;
};

Target current_target();
bool is_zen_5_or_later();

/// Keeps the kernels to AVX2 or older, for the rest of the process. It fails if `current_target` has named a newer one.
[[nodiscard]] bool limit_to_avx2();

}  // namespace ddim::cpu
