#include "backends/cpu/kernels/transpose.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/transpose.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

using Square = std::array<Vector, kLanes>;

// Each shuffle turns an element's row and column, as one binary number, by a digit.
template <int kLeft = kLanes>
HWY_INLINE Square transposed(const Square& rows) {
  if constexpr (kLeft == 1) {
    return rows;
  } else {
    Square shuffled;
    unrolled<kLanes / 2>([&](auto i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(kFloats, rows[i], rows[i + kLanes / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, rows[i], rows[i + kLanes / 2]);
    });
    return transposed<kLeft / 2>(shuffled);
  }
}

}  // namespace

HWY_FLATTEN void run_transpose(Block block, From from, To to) {
  for_each_vector_overlapping(block.rows, [&](int64_t row, auto down) {
    for_each_vector_overlapping(block.length, [&](int64_t column, auto across) {
      Square square;
      unrolled<kLanes>([&](auto i) {
        square[i] = across.load(from.data + std::min(row + i, block.rows - 1) * from.stride + column);
      });
      square = transposed(square);
      unrolled<kLanes>([&](auto i) {
        if (i < block.length) down.store(square[i], to.data + (column + i) * to.stride + row);
      });
    });
  });
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_transpose);

void transpose(Block block, From from, To to) { HWY_DYNAMIC_DISPATCH(run_transpose)(block, from, to); }

}  // namespace ddim::cpu
#endif
