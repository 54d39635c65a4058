#include "backends/cpu/kernels/reductions.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/target.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/reductions.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

// 2^(gain * x - peak)
HWY_INLINE Vector below_peak(Vector x, Vector gain, Vector peak) {
  const Vector power = hn::Sub(hn::Mul(x, gain), peak);
  return keeping_nan(exp2_plus(power, hn::Zero(kFloats)), power);
}

template <class Add>
HWY_INLINE float sum_over(int64_t length, const Add& add) {
  Vector sum = hn::Zero(kFloats);
  for_each_vector(length, [&](int64_t i, auto access) { sum = add(sum, i, access); });
  return hn::ReduceSum(kFloats, sum);
}

template <int kRows>
HWY_INLINE void accumulate_moments(const float* pivots, const float* rows, int64_t stride, int64_t length, float* sums,
                                   float* squares) {
  for_each_vector(length, [&](int64_t i, auto access) {
    const Vector pivot = access.load(pivots + i);
    Vector sum = hn::Zero(kFloats);
    Vector square = sum;
    unrolled<kRows>([&](auto row) {
      const Vector distance = hn::Sub(access.load(rows + row * stride + i), pivot);
      sum = hn::Add(sum, distance);
      square = hn::MulAdd(distance, distance, square);
    });
    store(hn::Add(sum, load(sums + i)), sums + i);
    store(hn::Add(square, load(squares + i)), squares + i);
  });
}

}  // namespace

// Distances are taken from a row of the block, so that a large mean does not swallow a small variance.
HWY_FLATTEN void run_column_moments(Block block, From from, float* means, float* squares) {
  constexpr int kRowsAtOnce = 8;
  const float* pivots = from.data + block.rows / 2 * from.stride;
  std::fill_n(means, round_up(block.length, kLanes), 0);
  std::fill_n(squares, round_up(block.length, kLanes), 0);
  int64_t row = 0;
  for (; row + kRowsAtOnce <= block.rows; row += kRowsAtOnce) {
    accumulate_moments<kRowsAtOnce>(pivots, from.data + row * from.stride, from.stride, block.length, means, squares);
  }
  for (; row < block.rows; ++row)
    accumulate_moments<1>(pivots, from.data + row * from.stride, 0, block.length, means, squares);
  for_each_vector(block.length, [&](int64_t i, auto access) {
    const Vector sum = access.load(means + i);
    const Vector offset = hn::Div(sum, splat(static_cast<float>(block.rows)));
    access.store(hn::Add(access.load(pivots + i), offset), means + i);
    access.store(hn::NegMulAdd(sum, offset, access.load(squares + i)), squares + i);
  });
}

HWY_FLATTEN void run_add_row_sums(Block block, From from, float* totals) {
  for (int64_t row = 0; row < block.rows; ++row) {
    totals[row] += sum_over(block.length, [&](Vector sum, int64_t i, auto access) {
      return hn::Add(sum, access.load(from.data + row * from.stride + i));
    });
  }
}

HWY_FLATTEN void run_add_row_squares(Block block, From from, const float* centres, float* totals) {
  for (int64_t row = 0; row < block.rows; ++row) {
    totals[row] += sum_over(block.length, [&, centre = splat(centres[row])](Vector sum, int64_t i, auto access) {
      const Vector distance = access.keep(hn::Sub(access.load(from.data + row * from.stride + i), centre));
      return hn::MulAdd(distance, distance, sum);
    });
  }
}

HWY_FLATTEN float run_largest_square(Block block, From from) {
  Vector largest = hn::Zero(kFloats);
  Vector total = largest;
  for (int64_t row = 0; row < block.rows; ++row) {
    Vector squares = hn::Zero(kFloats);
    for_each_vector(block.length, [&](int64_t i, auto access) {
      const Vector value = access.load(from.data + row * from.stride + i);
      squares = hn::MulAdd(value, value, squares);
    });
    largest = hn::Max(largest, squares);
    total = hn::Add(total, squares);
  }
  return hn::ReduceSum(kFloats, keeping_nan(largest, total));
}

HWY_FLATTEN void run_exponentiate_rows(Block block, From from, float scale, To to, float* sums) {
  const Vector gain = splat(scale * kLog2E);
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* x = from.data + row * from.stride;
    const Vector first = splat(x[0]);
    Vector peak = hn::Mul(first, gain);
    for_each_vector(block.length,
                    [&](int64_t i, auto access) { peak = hn::Max(peak, hn::Mul(access.load_or(first, x + i), gain)); });
    sums[row] = hn::ReduceMax(kFloats, peak);
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    const Vector peak = splat(sums[row]);
    Vector sum = hn::Zero(kFloats);
    for_each_vector(block.length, [&](int64_t i, auto access) {
      const Vector weight = access.keep(below_peak(access.load(from.data + row * from.stride + i), gain, peak));
      sum = hn::Add(sum, weight);
      store(weight, to.data + row * to.stride + i);
    });
    sums[row] = hn::ReduceSum(kFloats, sum);
  }
}

HWY_FLATTEN void run_softmax_columns(Block block, From from, To to) {
  const Vector gain = splat(kLog2E);
  for_each_vector(block.length, [&](int64_t i, auto access) {
    Vector peak = access.load(from.data + i);
    for (int64_t row = 1; row < block.rows; ++row) peak = hn::Max(peak, access.load(from.data + row * from.stride + i));
    peak = hn::Mul(peak, gain);
    Vector sum = hn::Zero(kFloats);
    for (int64_t row = 0; row < block.rows; ++row) {
      const Vector weight = below_peak(access.load(from.data + row * from.stride + i), gain, peak);
      sum = hn::Add(sum, weight);
      access.store(weight, to.data + row * to.stride + i);
    }
    const Vector share = hn::Div(splat(1), sum);
    for (int64_t row = 0; row < block.rows; ++row) {
      float* weights = to.data + row * to.stride + i;
      access.store(hn::Mul(access.load(weights), share), weights);
    }
  });
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_column_moments);
HWY_EXPORT(run_add_row_sums);
HWY_EXPORT(run_add_row_squares);
HWY_EXPORT(run_largest_square);
HWY_EXPORT(run_exponentiate_rows);
HWY_EXPORT(run_softmax_columns);

void column_moments(Block block, From from, float* means, float* squares) {
  HWY_DYNAMIC_DISPATCH(run_column_moments)(block, from, means, squares);
}

void add_row_sums(Block block, From from, float* totals) {
  HWY_DYNAMIC_DISPATCH(run_add_row_sums)(block, from, totals);
}

void add_row_squares(Block block, From from, const float* centres, float* totals) {
  HWY_DYNAMIC_DISPATCH(run_add_row_squares)(block, from, centres, totals);
}

float largest_square(Block block, From from) { return HWY_DYNAMIC_DISPATCH(run_largest_square)(block, from); }

void exponentiate_rows(Block block, From from, float scale, To to, float* sums) {
  HWY_DYNAMIC_DISPATCH(run_exponentiate_rows)(block, from, scale, to, sums);
}

void softmax_columns(Block block, From from, To to) { HWY_DYNAMIC_DISPATCH(run_softmax_columns)(block, from, to); }

}  // namespace ddim::cpu
#endif
