// Brings a product's operands into the form that its arithmetic takes.

#include <cmath>

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/transpose.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/operands.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/arithmetic-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

constexpr float kLargestInt16 = 32767;
// The sum of two such values is still an int16.
constexpr uint16_t kLargestPaired = 16383;

// Of each place in the depth, from any place on for a vector's length.
template <int kPeriod, class T>
struct Pattern {
  constexpr Pattern(int place, T there, T elsewhere) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = i % kPeriod == static_cast<size_t>(place) ? there : elsewhere;
  }
  HWY_INLINE Vector from(int64_t depth) const { return load(reinterpret_cast<const float*>(&values[depth % kPeriod])); }

  std::array<T, kPeriod + kLanes> values{};
};

// The first of every second pair is negated on both sides. The pairs' own products then tend to cancel, even in a row
// that is all positive, and do not swamp the sum.
constexpr Pattern<6, float> kSigns(3, -1, 1);
constexpr Pattern<3, int32_t> kFirstOfPair(0, -1, 0);

// Where `make_ready` puts things.
struct Room {
  Room(float* scratch, int64_t rows)
      : starts(reinterpret_cast<const float**>(scratch)),
        scales(scratch + 2 * rows),
        excesses(scales + rows),
        words(excesses + rows) {}

  const float** starts;
  float* scales;
  float* excesses;
  float* words;
};

// Calls use(how many, low, high) with each two vectors that make words.
template <class Use>
HWY_INLINE void for_each_group_in(const Rows& rows, const PackedMatrix& matrix, int64_t row, const Use& use) {
  const int64_t segments = matrix.segments;
  const int64_t length = matrix.segment_length;
  for (int64_t segment = 0; segment < segments; ++segment) {
    const float* values = rows.starts[row * segments + segment] + rows.offset;
    for_each_word_group(length, [&]<class Half>(int64_t first, Half half) {
      if constexpr (std::is_integral_v<Half>) {
        use(half, hn::LoadN(kFloats, values + first, half),
            hn::LoadN(kFloats, values + first + half, length - first - half));
      } else {
        use(kLanes, load(values + first), load(values + first + kLanes));
      }
    });
  }
}

void write_words(const Rows& rows, const PackedMatrix& matrix, int64_t row, Vector gain, float* words) {
  for_each_group_in(rows, matrix, row, [&](int64_t count, Vector low, Vector high) {
    store(to_words(low, high, gain), words);
    words += count;
  });
}

void write_floats(const Rows& rows, const PackedMatrix& matrix, int64_t row, Vector gain, float* words) {
  const int64_t length = matrix.segment_length;
  for (int64_t segment = 0; segment < matrix.segments; ++segment, words += length) {
    const float* values = rows.starts[row * matrix.segments + segment] + rows.offset;
    std::array<Vector, 3> gains;
    unrolled<3>([&](auto part) { gains[part] = hn::Mul(gain, kSigns.from(segment * length + part * kLanes)); });
    for_each_vector(length, [&](int64_t i, auto access) {
      store(hn::Mul(access.load(values + i), gains[0]), words + i);
      gains = {gains[1], gains[2], gains[0]};
    });
  }
}

// Each row has a scale of its own. One that is not finite makes its scale, and so its results, not finite.
void scale_rows(const Rows& rows, const PackedMatrix& matrix, const Room& room) {
  const float norm = matrix.int16 ? kRowNorm : std::sqrt(static_cast<float>(matrix.words_per_column));
  // A few rows at a time are still in the nearest cache when they are read again.
  for (int64_t first = 0; first < rows.count; first += kLanes) {
    const int64_t count = std::min(kLanes, rows.count - first);
    std::array<float, kLanes> gains{};
    for (int64_t i = 0; i < count; ++i) {
      Vector even = hn::Zero(kFloats);
      Vector odd = even;
      for_each_group_in(rows, matrix, first + i, [&](int64_t, Vector low, Vector high) {
        even = hn::MulAdd(low, low, even);
        odd = hn::MulAdd(high, high, odd);
      });
      gains[i] = hn::ReduceSum(kFloats, hn::Add(even, odd));
    }
    const Vector scale = hn::Mul(hn::Sqrt(hn::Add(load(gains.data()), splat(kTiny))), splat(1 / norm));
    store(scale, room.scales + first);
    store(hn::Div(splat(1), scale), gains.data());
    for (int64_t row = first; row < first + count; ++row) {
      float* const words = room.words + row * matrix.row_stride();
      room.starts[row] = words;
      matrix.int16 ? write_words(rows, matrix, row, splat(gains[row - first]), words)
                   : write_floats(rows, matrix, row, splat(gains[row - first]), words);
    }
  }
}

// Returns whether every sum of a row's value and a column's fits its type.
template <class Arithmetic>
bool find_row_excesses(const Rows& rows, int64_t depth, float* excesses) {
  constexpr hn::RebindToUnsigned<decltype(kShorts)> kSizes;
  constexpr int64_t kRun = 3 * kLanes;
  const int64_t paired = depth / 3 * 3;
  auto largest = hn::Zero(kSizes);
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* words = rows.starts[row] + rows.offset;
    std::array<typename Arithmetic::Sum, 3> sums{Arithmetic::zero(), Arithmetic::zero(), Arithmetic::zero()};
    const auto add = [&](int part, Vector own, Vector next) {
      sums[part] = Arithmetic::add_product(hn::And(own, kFirstOfPair.from(part * kLanes)), next, sums[part]);
      if constexpr (Arithmetic::kIsInt16)
        largest = hn::Max(largest, hn::BitCast(kSizes, hn::Abs(hn::BitCast(kShorts, own))));
    };
    int64_t k = 0;
    for (; k + kRun < paired; k += kRun)
      unrolled<3>([&](auto part) { add(part, load(words + k + part * kLanes), load(words + k + part * kLanes + 1)); });
    unrolled<3>([&](auto part) {
      const int64_t left = paired - k - part * kLanes;
      const float* first = words + k + part * kLanes;
      if (left > 0) add(part, hn::LoadN(kFloats, first, left), hn::LoadN(kFloats, first + 1, left - 1));
    });
    excesses[row] = Arithmetic::total_of(hn::Add(hn::Add(sums[0], sums[1]), sums[2]));
  }
  return hn::AllFalse(kSizes, hn::Gt(largest, hn::Set(kSizes, kLargestPaired)));
}

template <class Arithmetic>
Vector column_excesses(const float* words, int64_t width, int64_t depth) {
  typename Arithmetic::Sum sum = Arithmetic::zero();
  for (int64_t k = 0; k + 3 <= depth; k += 3)
    sum = Arithmetic::add_product(load(words + k * width), load(words + (k + 1) * width), sum);
  return hn::BitCast(kFloats, sum);
}

// In place, to a mean square of 1. Returns the scales.
Vector scale_columns(float* words, int64_t width, int64_t depth) {
  Vector squares = splat(kTiny);
  for (int64_t k = 0; k < depth; ++k) squares = hn::MulAdd(load(words + k * width), load(words + k * width), squares);
  const Vector scale = hn::Sqrt(hn::Div(squares, splat(static_cast<float>(depth))));
  const Vector gain = hn::Div(splat(1), scale);
  for (int64_t k = 0; k < depth; ++k)
    store(hn::Mul(load(words + k * width), hn::Mul(gain, splat(kSigns.values[k % 6]))), words + k * width);
  return scale;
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
  const Vector by_largest = hn::Mul(largest, splat(1 / (matrix.paired ? kLargestPaired : kLargestInt16)));
  const Vector scale = hn::IfThenElse(hn::Gt(by_largest, by_norm), by_largest, by_norm);
  store(scale, scales);
  const Vector gain = hn::Div(splat(1), scale);
  for (int64_t segment = 0; segment < matrix.segments; ++segment) {
    const auto at = [&](int64_t k) {
      return k < length ? access.load(source + (segment * length + k) * stride) : hn::Zero(kFloats);
    };
    for_each_word(length, [&](int64_t low, int64_t high) {
      store(to_words(at(low), at(high), gain), words);
      words += width;
    });
  }
}

}  // namespace

HWY_FLATTEN ReadyRows run_make_ready(const Rows& rows, const PackedMatrix& matrix, float* scratch,
                                     const float* scales) {
  ReadyRows ready{rows, scales};
  if (!matrix.int16 && !matrix.paired) return ready;
  const Room room(scratch, round_up(rows.count, 16));
  if (scales == nullptr) {
    scale_rows(rows, matrix, room);
    ready = {{room.starts, rows.count}, room.scales};
  }
  const bool pairs =
      matrix.paired &&
      (matrix.int16 ? find_row_excesses<Int16Arithmetic>(ready.rows, matrix.words_per_column, room.excesses)
                    : find_row_excesses<FloatArithmetic>(ready.rows, matrix.words_per_column, room.excesses));
  if (pairs) ready.excesses = room.excesses;
  return ready;
}

void run_pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                    int64_t column_stride) {
  const int64_t first = matrix.start_of(panel);
  const int64_t width = matrix.width_of(panel);
  const int64_t columns = std::min(width, matrix.columns - first);
  const int64_t depth = matrix.words_per_column;
  float* const words = matrix.data + first * depth;
  if (matrix.int16) {
    for_each_vector(columns, [&](int64_t i, auto access) {
      pack_int16_vector(matrix, source + i, depth_stride, access, words + i, width, matrix.column_scales() + first + i);
    });
  } else if (column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for_each_vector(columns, [&](int64_t i, auto access) {
        store(access.load(source + k * depth_stride + i), words + k * width + i);
      });
    }
  } else {
    for (int64_t k = 0; k < depth; ++k) store(hn::Zero(kFloats), words + (k + 1) * width - kLanes);
    if (depth_stride == 1) transpose({columns, depth}, {source, column_stride}, {words, width});
    for (int64_t k = 0; depth_stride != 1 && k < depth; ++k) {
      for (int64_t i = 0; i < columns; ++i) words[k * width + i] = source[k * depth_stride + i * column_stride];
    }
  }
  for (int64_t i = 0; matrix.paired && i < width; i += kLanes) {
    if (!matrix.int16) store(scale_columns(words + i, width, depth), matrix.column_scales() + first + i);
    store((matrix.int16 ? column_excesses<Int16Arithmetic> : column_excesses<FloatArithmetic>)(words + i, width, depth),
          matrix.column_excesses() + first + i);
  }
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_make_ready);
HWY_EXPORT(run_pack_panel);

ReadyRows make_ready(const Rows& rows, const PackedMatrix& matrix, float* scratch, const float* scales) {
  return HWY_DYNAMIC_DISPATCH(run_make_ready)(rows, matrix, scratch, scales);
}

void pack_panel(const PackedMatrix& matrix, int64_t panel, const float* source, int64_t depth_stride,
                int64_t column_stride) {
  HWY_DYNAMIC_DISPATCH(run_pack_panel)(matrix, panel, source, depth_stride, column_stride);
}

}  // namespace ddim::cpu
#endif
