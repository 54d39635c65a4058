#include "backends/cpu/kernels/pointwise.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pointwise.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

// Long chains of dependent steps run faster side by side. Calls body(first row, how many) with a constant count.
template <int kAbreast, class Body>
HWY_INLINE void for_rows_abreast(int64_t rows, const Body& body) {
  int64_t row = 0;
  for (; row + kAbreast <= rows; row += kAbreast) body(row, std::integral_constant<int, kAbreast>{});
  for (; row < rows; ++row) body(row, std::integral_constant<int, 1>{});
}

}  // namespace

HWY_FLATTEN void run_scale_and_activate(Block block, From from, Scaling by, graph::Activation activation, To to) {
  constexpr int kAbreast = 4;
  with_activation(activation, [&](auto activate) {
    const auto each_row = [&](auto prepare) {
      for_rows_abreast<kAbreast>(block.rows, [&](int64_t first, auto rows) {
        for_each_vector_overlapping(block.length, [&](int64_t i, auto access) {
          std::array<Vector, rows> values;
          unrolled<rows>([&](auto row) {
            const float* source = from.data + (first + row) * from.stride + i;
            __builtin_prefetch(source + from.stride * 2 * kAbreast);
            values[row] = activate(prepare(access.load(source), first + row, i, access));
          });
          unrolled<rows>([&](auto row) { access.store(values[row], to.data + (first + row) * to.stride + i); });
        });
      });
    };
    const auto scaled = [=](Vector x, int64_t, int64_t i, auto access) {
      return hn::MulAdd(x, access.load(by.scale + i), access.load(by.shift + i));
    };
    if (by.scale == nullptr) {
      each_row([](Vector x, int64_t, int64_t, auto) { return x; });
    } else if (by.row_scale == nullptr) {
      each_row(scaled);
    } else {
      each_row([=](Vector x, int64_t row, int64_t i, auto access) {
        return scaled(hn::MulAdd(x, splat(by.row_scale[row]), splat(by.row_shift[row])), row, i, access);
      });
    }
  });
}

HWY_FLATTEN void run_add_bias(Block block, From from, Ending ending, To to) {
  const Vector gain = splat(ending.residual_gain);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector_overlapping(block.length, [&](int64_t i, auto access) {
      Vector sum = hn::Add(access.load(from.data + row * from.stride + i), access.load(ending.bias + i));
      if (ending.residual != nullptr) sum = hn::MulAdd(access.load(ending.residual + row * to.stride + i), gain, sum);
      access.store(sum, to.data + row * to.stride + i);
    });
  }
}

HWY_FLATTEN void run_weighted_sum(Block block, std::span<const float* const> starts, int64_t stride,
                                  const float* weights, To to) {
  for_rows_abreast<6>(block.rows, [&](int64_t first, auto rows) {
    for_each_vector_overlapping(block.length, [&](int64_t i, auto access) {
      std::array<Vector, rows> sums;
      sums.fill(hn::Zero(kFloats));
      for (int64_t tap = 0; tap < std::ssize(starts); ++tap) {
        const Vector weight = access.load(weights + tap * block.length + i);
        unrolled<rows>([&](auto row) {
          sums[row] = hn::MulAdd(access.load(starts[tap] + (first + row) * stride + i), weight, sums[row]);
        });
      }
      unrolled<rows>([&](auto row) { access.store(sums[row], to.data + (first + row) * to.stride + i); });
    });
  });
}

HWY_FLATTEN void run_combine(Block block, graph::Operation operation, Operand left, Operand right, To to) {
  const auto each_row = [&](auto apply) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* a = left.from.data + row * left.from.stride;
      const float* b = right.from.data + row * right.from.stride;
      for_each_vector_overlapping(block.length, [&](int64_t i, auto access) {
        access.store(
            apply(left.repeats ? splat(*a) : access.load(a + i), right.repeats ? splat(*b) : access.load(b + i)),
            to.data + row * to.stride + i);
      });
    }
  };
  using enum graph::Operation;
  if (operation == kAdd) each_row([](Vector a, Vector b) { return hn::Add(a, b); });
  if (operation == kSubtract) each_row([](Vector a, Vector b) { return hn::Sub(a, b); });
  if (operation == kMultiply) each_row([](Vector a, Vector b) { return hn::Mul(a, b); });
  if (operation == kMaximum)
    each_row([](Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); });
  if (operation == kDivide) each_row([](Vector a, Vector b) { return hn::Div(a, b); });
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_scale_and_activate);
HWY_EXPORT(run_add_bias);
HWY_EXPORT(run_weighted_sum);
HWY_EXPORT(run_combine);

void scale_and_activate(Block block, From from, const Scaling& scaling, graph::Activation activation, To to) {
  HWY_DYNAMIC_DISPATCH(run_scale_and_activate)(block, from, scaling, activation, to);
}

void add_bias(Block block, From from, const Ending& ending, To to) {
  HWY_DYNAMIC_DISPATCH(run_add_bias)(block, from, ending, to);
}

void weighted_sum(Block block, std::span<const float* const> starts, int64_t stride, const float* weights, To to) {
  HWY_DYNAMIC_DISPATCH(run_weighted_sum)(block, starts, stride, weights, to);
}

void combine(Block block, graph::Operation operation, Operand left, Operand right, To to) {
  HWY_DYNAMIC_DISPATCH(run_combine)(block, operation, left, right, to);
}

}  // namespace ddim::cpu
#endif
