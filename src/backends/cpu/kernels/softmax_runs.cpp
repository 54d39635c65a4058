#include "backends/cpu/kernels/softmax_runs.h"

#include <cmath>
#include <limits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/softmax_runs.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

// Taking off a masked peak would leave NaN.
HWY_INLINE Vector finite(Vector peak) { return hn::IfThenZeroElse(hn::Eq(peak, splat(kMasked)), peak); }

// 2^power of a power that is at most 0, or NaN. The floor keeps slow subnormal numbers out of the product.
HWY_INLINE Vector weight_of(Vector power) {
  constexpr float kFloor = -60;
  return unclamped_exp2_plus(hn::IfThenElse(hn::Lt(power, splat(kFloor)), splat(kFloor), power), hn::Zero(kFloats));
}

template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void weigh(const float* scores, const PackedMatrix& weights, Tally run) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t keys = weights.segment_length;
  float* words = weights.data;
  const auto score = [=](int64_t key, int v) { return load(scores + key * kWidth + v * kLanes); };
  std::array<Vector, kVectors> peaks;
  peaks.fill(splat(kMasked));
  for (int64_t key = 0; key < keys; ++key)
    unrolled<kVectors>([&](auto v) { peaks[v] = hn::Max(peaks[v], score(key, v)); });
  unrolled<kVectors>([&](auto v) {
    store(peaks[v], run.peaks + v * kLanes);
    peaks[v] = finite(peaks[v]);
  });

  std::array<Vector, kVectors> sums;
  sums.fill(hn::Zero(kFloats));
  const auto take_weight = [&](int64_t key, int v) {
    const Vector weight = weight_of(hn::Sub(score(key, v), peaks[v]));
    sums[v] = hn::Add(sums[v], weight);
    return weight;
  };
  if (weights.int16) {
    // No weight is over 1.
    const float gain = std::min(kColumnNorm / std::sqrt(static_cast<float>(keys)), kRowNorm);
    for_each_word(keys, [&](int64_t low, int64_t high) {
      unrolled<kVectors>([&](auto v) {
        const Vector first = take_weight(low, v);
        store(to_words(first, high < keys ? take_weight(high, v) : hn::Zero(kFloats), splat(gain)), words + v * kLanes);
      });
      words += kWidth;
    });
    std::fill_n(weights.column_scales(), kWidth, 1 / gain);
  } else {
    for (int64_t key = 0; key < keys; ++key, words += kWidth)
      unrolled<kVectors>([&](auto v) { store(take_weight(key, v), words + v * kLanes); });
  }
  unrolled<kVectors>([&](auto v) { store(sums[v], run.sums + v * kLanes); });
}

}  // namespace

void run_weigh_keys(const float* scores, const PackedMatrix& weights, Tally run) {
  unrolled<kPanelVectors>([&](auto i) {
    if (weights.padded_columns == (i + 1) * kLanes) weigh<i + 1>(scores, weights, run);
  });
}

HWY_FLATTEN void run_join_runs(Block block, const float* run_values, Tally run, float* values, Tally tally) {
  for (int64_t i = 0; i < block.length; i += kLanes) {
    const Vector peak = hn::Max(load(tally.peaks + i), load(run.peaks + i));
    const Vector before = weight_of(hn::Sub(load(tally.peaks + i), finite(peak)));
    const Vector own = weight_of(hn::Sub(load(run.peaks + i), finite(peak)));
    const auto join = [&](const float* from, float* to) {
      store(hn::MulAdd(load(from), own, hn::Mul(load(to), before)), to);
    };
    store(peak, tally.peaks + i);
    join(run.sums + i, tally.sums + i);
    for (int64_t row = 0; row < block.rows; ++row)
      join(run_values + row * block.length + i, values + row * block.length + i);
  }
}

HWY_FLATTEN void run_end_runs(Block block, float* values, Tally tally) {
  for (int64_t i = 0; i < block.length; i += kLanes) {
    const Vector sum = load(tally.sums + i);
    const Vector share =
        keeping_nan(hn::IfThenZeroElse(hn::Eq(load(tally.peaks + i), splat(kMasked)), hn::Div(splat(1), sum)), sum);
    for (float* value = values + i; value < values + block.rows * block.length; value += block.length)
      store(hn::Mul(load(value), share), value);
  }
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_weigh_keys);
HWY_EXPORT(run_join_runs);
HWY_EXPORT(run_end_runs);

void weigh_keys(const float* scores, const PackedMatrix& weights, Tally run) {
  HWY_DYNAMIC_DISPATCH(run_weigh_keys)(scores, weights, run);
}

void join_runs(Block block, const float* run_values, Tally run, float* values, Tally tally) {
  HWY_DYNAMIC_DISPATCH(run_join_runs)(block, run_values, run, values, tally);
}

void end_runs(Block block, float* values, Tally tally) { HWY_DYNAMIC_DISPATCH(run_end_runs)(block, values, tally); }

}  // namespace ddim::cpu
#endif
