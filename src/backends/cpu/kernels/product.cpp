#include "backends/cpu/kernels/product.h"

#include <algorithm>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

constexpr int kMaxTileRows = 6;
constexpr float kLargestInt16 = 32767;

struct FloatArithmetic {
  using Sum = Vector;
  static HWY_INLINE Sum zero() { return hn::Zero(kFloats); }
  static HWY_INLINE Sum add_product(Vector a, Vector b, Sum sum) { return hn::MulAdd(a, b, sum); }
};

struct Int16Arithmetic {
  using Sum = hn::Vec<decltype(kInts)>;
  static HWY_INLINE Sum zero() { return hn::Zero(kInts); }
  static HWY_INLINE Sum add_product(Vector a, Vector b, Sum sum) {
#if HWY_ARCH_X86
    Sum unused = zero();
    sum = hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b), sum, unused);
    // Integer sums may be regrouped, and GCC would do so until it ran out of registers.
    asm("" : "+v"(sum.raw));
    return sum;
#else
    return hn::Add(sum, hn::WidenMulPairwiseAdd(kInts, hn::BitCast(kShorts, a), hn::BitCast(kShorts, b)));
#endif
  }
};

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
  // Each tile fetches its share of the next panel.
  const char* ahead;
  int64_t ahead_step;
};

template <class Arithmetic, int kRows, int kVectors>
HWY_INLINE void multiply_tile(const Tile& tile) {
  std::array<std::array<typename Arithmetic::Sum, kVectors>, kRows> sums;
  unrolled<kRows * kVectors>([&](auto i) { sums[i / kVectors][i % kVectors] = Arithmetic::zero(); });
  const float* panel = tile.panel;
  const char* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t length = tile.length;
  int64_t segment = 0;
  do {
    // Counting up to zero saves a comparison.
    std::array<const float*, kRows> ends;
    unrolled<kRows>([&](auto r) { ends[r] = tile.starts[r * tile.segments + segment] + tile.offset + length; });
    int64_t k = -length;
    do {
      std::array<Vector, kVectors> right;
      unrolled<kVectors>([&](auto v) { right[v] = load(panel + v * kLanes); });
      __builtin_prefetch(ahead, 0, 2);
      unrolled<kRows>([&](auto r) {
        const Vector left = splat(ends[r][k]);
        unrolled<kVectors>([&](auto v) { sums[r][v] = Arithmetic::add_product(left, right[v], sums[r][v]); });
      });
      panel += kVectors * kLanes;
      ahead += ahead_step;
    } while (++k != 0);
  } while (++segment != tile.segments);

  float* const result = tile.result;
  const int64_t stride = tile.result_stride;
  unrolled<kRows * kVectors>([&](auto i) {
    constexpr int64_t kRow = i / kVectors;
    constexpr int64_t kColumn = i % kVectors * kLanes;
    if constexpr (std::is_same_v<Arithmetic, Int16Arithmetic>) {
      const Vector sum = hn::ConvertTo(kFloats, sums[kRow][i % kVectors]);
      store(hn::Mul(hn::Mul(sum, load(tile.column_scales + kColumn)), splat(tile.row_scales[kRow])),
            result + kRow * stride + kColumn);
    } else {
      store(sums[kRow][i % kVectors], result + kRow * stride + kColumn);
    }
  });
}

// The tallest tile of this many vectors whose sums fit the registers.
template <class Arithmetic>
constexpr int max_rows(int64_t vectors) {
  return vectors <= kPanelVectors ? kMaxTileRows : std::is_same_v<Arithmetic, Int16Arithmetic> ? 3 : 4;
}

// One call does all the tiles of a height, since for a shallow product a call costs as much as a tile.
template <class Arithmetic, bool kSegmented, int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(Tile& next, int count) {
  if constexpr (kRows <= max_rows<Arithmetic>(kVectors)) {
    Tile tile = next;
    if (!kSegmented) tile.segments = 1;
    for (; count > 0; --count) {
      multiply_tile<Arithmetic, kRows, kVectors>(tile);
      tile.starts += kRows * tile.segments;
      tile.result += kRows * tile.result_stride;
      if (std::is_same_v<Arithmetic, Int16Arithmetic>) tile.row_scales += kRows;
      tile.ahead += tile.ahead_step * tile.length * tile.segments;
    }
    next.starts = tile.starts;
    next.result = tile.result;
    next.row_scales = tile.row_scales;
    next.ahead = tile.ahead;
  }
}

template <class Arithmetic, bool kSegmented, int... kIndex>
constexpr auto tile_kernels(std::integer_sequence<int, kIndex...> /*unused*/) {
  return std::array{&multiply_tiles<Arithmetic, kSegmented, kIndex % kMaxTileRows + 1, kIndex / kMaxTileRows + 1>...};
}

template <class Arithmetic, bool kSegmented>
void multiply_panels(const Product& product, const Rows& rows, const float* row_scales) {
  static constexpr auto kKernels = tile_kernels<Arithmetic, kSegmented>(
      std::make_integer_sequence<int, kMaxTileRows * std::max(kPanelVectors, 3)>{});
  const PackedMatrix& matrix = product.matrix;
  const auto count = static_cast<int>(rows.count);
  Tile tile{};
  tile.offset = rows.offset;
  tile.segments = kSegmented ? matrix.segments : 1;
  tile.length = kSegmented ? matrix.segment_length : matrix.words_per_column;
  tile.result_stride = product.result_stride;
  for (int64_t panel = product.first_panel; panel < product.end_panel; ++panel) {
    const int64_t width = matrix.width_of(panel);
    // Tiles of nearly one height: a low one would wait on its own sums.
    const int tallest = max_rows<Arithmetic>(width / kLanes);
    const int tiles = (count + tallest - 1) / tallest;
    const auto* kernel = &kKernels[(width / kLanes - 1) * kMaxTileRows + count / tiles - 1];
    tile.starts = rows.starts;
    tile.row_scales = row_scales;
    tile.result = product.result + panel * kPanelWidth;
    tile.panel = matrix.data + panel * kPanelWidth * matrix.words_per_column;
    tile.column_scales = matrix.column_scales() + panel * kPanelWidth;
    tile.ahead = reinterpret_cast<const char*>(tile.panel + width * matrix.words_per_column);
    tile.ahead_step = (static_cast<int>(width * sizeof(float)) + tiles - 1) / tiles;
    if (count % tiles != 0) kernel[1](tile, count % tiles);
    kernel[0](tile, tiles - count % tiles);
  }
}

// Calls use(low, high) with each pair of vectors in a row, padding each segment with zeros.
template <class Use>
HWY_INLINE void for_each_pair(const Product& product, int64_t row, const Use& use) {
  const int64_t segments = product.matrix.segments;
  const int64_t length = product.matrix.segment_length;
  for (int64_t segment = 0; segment < segments; ++segment) {
    const float* values = product.rows.starts[row * segments + segment] + product.rows.offset;
    int64_t i = 0;
    for (; i + 2 * kLanes <= length; i += 2 * kLanes) use(load(values + i), load(values + i + kLanes));
    if (i < length) {
      use(hn::LoadN(kFloats, values + i, length - i),
          hn::LoadN(kFloats, values + i + kLanes, std::max<int64_t>(length - i - kLanes, 0)));
    }
  }
}

// Each row has a scale of its own. One that is not finite makes its scale, and so its results, not finite.
void multiply_as_int16(const Product& product) {
  const int64_t count = product.rows.count;
  std::array<float, kMaxProductRows> scales;
  std::array<float, kMaxProductRows> gains;
  std::array<const float*, kMaxProductRows> starts;
  for (int64_t row = 0; row < count; ++row) {
    Vector even = hn::Zero(kFloats);
    Vector odd = even;
    for_each_pair(product, row, [&](Vector low, Vector high) {
      even = hn::MulAdd(low, low, even);
      odd = hn::MulAdd(high, high, odd);
    });
    scales[row] = hn::ReduceSum(kFloats, hn::Add(even, odd));
  }
  for_each_vector(count, [&](int64_t row, auto access) {
    const Vector scale = hn::Mul(hn::Sqrt(hn::Add(access.load(&scales[row]), splat(kTiny))), splat(1 / kRowNorm));
    store(scale, &scales[row]);
    store(hn::Div(splat(1), scale), &gains[row]);
  });
  float* words = product.scratch;
  for (int64_t row = 0; row < count; ++row) {
    starts[row] = words;
    const Vector gain = splat(gains[row]);
    for_each_pair(product, row, [&](Vector low, Vector high) {
      store(to_words(low, high, gain), words);
      words += kLanes;
    });
  }
  multiply_panels<Int16Arithmetic, false>(product, {starts.data(), count}, scales.data());
}

template <class Access>
void pack_int16_vector(const PackedMatrix& matrix, const float* source, int64_t stride, Access access, float* words,
                       int64_t width, float* scales) {
  const int64_t length = matrix.segment_length;
  Vector squares = splat(kTiny);
  Vector largest = hn::Zero(kFloats);
  for (int64_t k = 0; k < matrix.segments * length; ++k) {
    const Vector value = access.load(source + k * stride);
    squares = hn::MulAdd(value, value, squares);
    largest = hn::Max(largest, hn::Abs(value));
  }
  const Vector by_norm = hn::Mul(hn::Sqrt(squares), splat(1 / kColumnNorm));
  const Vector by_largest = hn::Mul(largest, splat(1 / kLargestInt16));
  const Vector scale = hn::IfThenElse(hn::Gt(by_largest, by_norm), by_largest, by_norm);
  store(scale, scales);
  const Vector gain = hn::Div(splat(1), scale);
  for (int64_t segment = 0; segment < matrix.segments; ++segment) {
    const auto at = [&](int64_t k) {
      return k < length ? access.load(source + (segment * length + k) * stride) : hn::Zero(kFloats);
    };
    for (int64_t group = 0; group < length; group += 2 * kLanes) {
      for (int64_t k = group; k < group + kLanes; ++k, words += width)
        store(to_words(at(k), at(k + kLanes), gain), words);
    }
  }
}

}  // namespace

void run_multiply(const Product& product) {
  if (product.row_scales != nullptr) {
    multiply_panels<Int16Arithmetic, false>(product, product.rows, product.row_scales);
  } else if (product.matrix.int16) {
    multiply_as_int16(product);
  } else if (product.matrix.segments > 1) {
    multiply_panels<FloatArithmetic, true>(product, product.rows, nullptr);
  } else {
    multiply_panels<FloatArithmetic, false>(product, product.rows, nullptr);
  }
}

void run_pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                    int64_t column_stride) {
  const int64_t width = matrix.width_of(panel);
  const int64_t columns = std::min(width, matrix.columns - panel * kPanelWidth);
  const int64_t depth = matrix.words_per_column;
  float* const words = matrix.data + panel * kPanelWidth * depth;
  if (matrix.int16) {
    for_each_vector(columns, [&](int64_t i, auto access) {
      pack_int16_vector(matrix, source + i, depth_stride, access, words + i, width,
                        matrix.column_scales() + panel * kPanelWidth + i);
    });
  } else if (column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for_each_vector(columns, [&](int64_t i, auto access) {
        store(access.load(source + k * depth_stride + i), words + k * width + i);
      });
    }
  } else {
    for (int64_t k = 0; k < depth; ++k) {
      store(hn::Zero(kFloats), words + (k + 1) * width - kLanes);
      for (int64_t i = 0; i < columns; ++i) words[k * width + i] = source[k * depth_stride + i * column_stride];
    }
  }
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_multiply);
HWY_EXPORT(run_pack_panel);

void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(run_multiply)(product); }

void pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                int64_t column_stride) {
  HWY_DYNAMIC_DISPATCH(run_pack_panel)(matrix, panel, source, depth_stride, column_stride);
}

}  // namespace ddim::cpu
#endif
