#include "backends/cpu/kernels/product.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/arithmetic-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

constexpr int kMaxTileRows = 8;

// How a tile goes through the depth.
enum class Walk { kStraight, kBySegments, kInPairs };

struct Tile {
  const float* const* starts;
  int64_t offset;
  int64_t segments;
  int64_t length;
  const float* panel;
  float* result;
  int64_t result_stride;
  const float* row_scales;
  const float* column_scales;
  const float* row_excesses;
  const float* column_excesses;
  // Each tile fetches its share of the next panel.
  const char* ahead;
  int64_t ahead_step;
};

// Left to itself, GCC would load it again for each use, and loads are scarce.
HWY_INLINE Vector in_register(Vector value) {
#if HWY_ARCH_X86
  asm("" : "+v"(value.raw));
#endif
  return value;
}

template <class Arithmetic, Walk kWalk, int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Tile& tile) {
  constexpr int64_t kWidth = kVectors * kLanes;
  std::array<std::array<typename Arithmetic::Sum, kVectors>, kRows> sums;
  unrolled<kRows * kVectors>([&](auto i) {
    sums[i / kVectors][i % kVectors] =
        kWalk != Walk::kInPairs
            ? Arithmetic::zero()
            : hn::Sub(hn::Neg(Arithmetic::sum_from(load(tile.column_excesses + i % kVectors * kLanes))),
                      Arithmetic::sum_from(splat(tile.row_excesses[i / kVectors])));
  });
  const float* panel = tile.panel;
  const char* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t length = tile.length;
  // Counting up to zero saves a comparison.
  std::array<const float*, kRows> ends;
  const auto take_panel_row = [&] {
    std::array<Vector, kVectors> right;
    unrolled<kVectors>([&](auto v) { right[v] = in_register(load(panel + v * kLanes)); });
    __builtin_prefetch(ahead, 0, 2);
    panel += kWidth;
    ahead += ahead_step;
    return right;
  };
  const auto add_one = [&](int64_t k) {
    const std::array<Vector, kVectors> right = take_panel_row();
    unrolled<kRows>([&](auto r) {
      const Vector left = splat(ends[r][k]);
      unrolled<kVectors>([&](auto v) { sums[r][v] = Arithmetic::add_product(left, right[v], sums[r][v]); });
    });
  };
  const auto add_three = [&](int64_t k) {
    const std::array<Vector, kVectors> first = take_panel_row();
    const std::array<Vector, kVectors> second = take_panel_row();
    const std::array<Vector, kVectors> third = take_panel_row();
    unrolled<kRows>([&](auto r) {
      const Vector own = in_register(splat(ends[r][k]));
      const Vector next = in_register(splat(ends[r][k + 1]));
      unrolled<kVectors>([&](auto v) {
        sums[r][v] =
            Arithmetic::add_product(Arithmetic::add(own, second[v]), Arithmetic::add(next, first[v]), sums[r][v]);
      });
      const Vector last = splat(ends[r][k + 2]);
      unrolled<kVectors>([&](auto v) { sums[r][v] = Arithmetic::add_product(last, third[v], sums[r][v]); });
    });
  };
  int64_t segment = 0;
  do {
    unrolled<kRows>([&](auto r) { ends[r] = tile.starts[r * tile.segments + segment] + tile.offset + length; });
    int64_t k = -length;
    if constexpr (kWalk == Walk::kInPairs) {
      for (; k <= -3; k += 3) add_three(k);
      for (; k != 0; ++k) add_one(k);
    } else {
      do add_one(k);
      while (++k != 0);
    }
  } while (++segment != tile.segments);

  float* const result = tile.result;
  const int64_t stride = tile.result_stride;
  unrolled<kRows * kVectors>([&](auto i) {
    constexpr int64_t kRow = i / kVectors;
    constexpr int64_t kColumn = i % kVectors * kLanes;
    Vector sum = Arithmetic::to_floats(sums[kRow][i % kVectors]);
    if constexpr (Arithmetic::kIsInt16 || kWalk == Walk::kInPairs)
      sum = hn::Mul(hn::Mul(sum, load(tile.column_scales + kColumn)), splat(tile.row_scales[kRow]));
    store(sum, result + kRow * stride + kColumn);
  });
}

// The tallest tile of this many vectors whose sums fit the registers.
template <class Arithmetic, Walk kWalk>
constexpr int max_rows(int64_t vectors) {
  if (kWalk == Walk::kInPairs) return vectors <= 2 ? kMaxTileRows : vectors == 3 ? 6 : 0;
  return vectors <= kPanelVectors ? 6 : Arithmetic::kIsInt16 ? 3 : 4;
}

// One call does all the tiles of a height, since for a shallow product a call costs as much as a tile.
template <class Arithmetic, Walk kWalk, int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(Tile& next, int count) {
  if constexpr (kRows <= max_rows<Arithmetic, kWalk>(kVectors)) {
    Tile tile = next;
    if (kWalk != Walk::kBySegments) tile.segments = 1;
    for (; count > 0; --count) {
      multiply_tile<Arithmetic, kWalk, kRows, kVectors>(tile);
      tile.starts += kRows * tile.segments;
      tile.result += kRows * tile.result_stride;
      if (Arithmetic::kIsInt16 || kWalk == Walk::kInPairs) tile.row_scales += kRows;
      if (kWalk == Walk::kInPairs) tile.row_excesses += kRows;
      tile.ahead += tile.ahead_step * tile.length * tile.segments;
    }
    next.starts = tile.starts;
    next.result = tile.result;
    next.row_scales = tile.row_scales;
    next.row_excesses = tile.row_excesses;
    next.ahead = tile.ahead;
  }
}

template <class Arithmetic, Walk kWalk, int... kIndex>
constexpr auto tile_kernels(std::integer_sequence<int, kIndex...> /*unused*/) {
  return std::array{&multiply_tiles<Arithmetic, kWalk, kIndex % kMaxTileRows + 1, kIndex / kMaxTileRows + 1>...};
}

template <class Arithmetic, Walk kWalk>
void multiply_panels(const ReadyRows& ready, const PackedMatrix& matrix, int64_t first_panel, int64_t end_panel,
                     To result) {
  static constexpr auto kKernels =
      tile_kernels<Arithmetic, kWalk>(std::make_integer_sequence<int, kMaxTileRows * std::max(kPanelVectors, 3)>{});
  const auto& [rows, row_scales, row_excesses] = ready;
  const auto count = static_cast<int>(rows.count);
  Tile tile{};
  tile.offset = rows.offset;
  tile.segments = kWalk == Walk::kBySegments ? matrix.segments : 1;
  tile.length = kWalk == Walk::kBySegments ? matrix.segment_length : matrix.words_per_column;
  tile.result_stride = result.stride;
  for (int64_t panel = first_panel; panel < end_panel; ++panel) {
    const int64_t first = matrix.start_of(panel);
    const int64_t width = matrix.width_of(panel);
    // Tiles of nearly one height: a low one would wait on its own sums.
    const int tiles = divide_up(count, max_rows<Arithmetic, kWalk>(width / kLanes));
    const auto* kernel = &kKernels[(width / kLanes - 1) * kMaxTileRows + count / tiles - 1];
    tile.starts = rows.starts;
    tile.row_scales = row_scales;
    tile.row_excesses = row_excesses;
    tile.result = result.data + first - matrix.start_of(first_panel);
    tile.panel = matrix.data + first * matrix.words_per_column;
    if (row_scales != nullptr) tile.column_scales = matrix.column_scales() + first;
    if (row_excesses != nullptr) tile.column_excesses = matrix.column_excesses() + first;
    tile.ahead = reinterpret_cast<const char*>(tile.panel + width * matrix.words_per_column);
    tile.ahead_step = divide_up(static_cast<int>(width * sizeof(float)), tiles);
    if (count % tiles != 0) kernel[1](tile, count % tiles);
    kernel[0](tile, tiles - count % tiles);
  }
}

}  // namespace

void run_multiply(const ReadyRows& rows, const PackedMatrix& matrix, int64_t first_panel, int64_t end_panel,
                  To result) {
  using enum Walk;
  auto* kernel =
      matrix.segments > 1 ? multiply_panels<FloatArithmetic, kBySegments> : multiply_panels<FloatArithmetic, kStraight>;
  if (matrix.int16) kernel = multiply_panels<Int16Arithmetic, kStraight>;
  if (rows.excesses != nullptr)
    kernel = matrix.int16 ? multiply_panels<Int16Arithmetic, kInPairs> : multiply_panels<FloatArithmetic, kInPairs>;
  kernel(rows, matrix, first_panel, end_panel, result);
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_multiply);

void multiply(const ReadyRows& rows, const PackedMatrix& matrix, int64_t first_panel, int64_t end_panel, To result) {
  HWY_DYNAMIC_DISPATCH(run_multiply)(rows, matrix, first_panel, end_panel, result);
}

}  // namespace ddim::cpu
#endif
