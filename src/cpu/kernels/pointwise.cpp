#include "cpu/kernels/pointwise.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/pointwise.cpp"
#include <hwy/foreach_target.h>
#include "cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

HWY_FLATTEN void run_scale_and_activate(Block block, From from, const float* scale, const float* shift,
                                        graph::Activation activation, To to) {
  with_activation(activation, [&](auto activate) {
    const auto each_row = [&](auto prepare) {
      for (int64_t row = 0; row < block.rows; ++row) {
        const float* x = from.data + row * from.stride;
        float* y = to.data + row * to.stride;
        for_each_vector(block.length, [&](int64_t i, auto access) {
          access.store(activate(prepare(access.load(x + i), i, access)), y + i);
        });
      }
    };
    if (scale == nullptr) {
      each_row([](Vector x, int64_t, auto) { return x; });
    } else {
      each_row([=](Vector x, int64_t i, auto access) {
        return hn::MulAdd(x, access.load(scale + i), access.load(shift + i));
      });
    }
  });
}

HWY_FLATTEN void run_add_bias(Block block, From from, const float* bias, From residual, To to) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector(block.length, [&](int64_t i, auto access) {
      Vector sum = hn::Add(access.load(from.data + row * from.stride + i), access.load(bias + i));
      if (residual.data != nullptr) sum = hn::Add(sum, access.load(residual.data + row * residual.stride + i));
      access.store(sum, to.data + row * to.stride + i);
    });
  }
}

HWY_FLATTEN void run_combine(Block block, graph::Operation operation, Operand left, Operand right, To to) {
  const auto each_row = [&](auto apply) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const float* a = left.from.data + row * left.from.stride;
      const float* b = right.from.data + row * right.from.stride;
      for_each_vector(block.length, [&](int64_t i, auto access) {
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
  if (operation == kDivide) each_row([](Vector a, Vector b) { return hn::Div(a, b); });
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_scale_and_activate);
HWY_EXPORT(run_add_bias);
HWY_EXPORT(run_combine);

void scale_and_activate(Block block, From from, const float* scale, const float* shift, graph::Activation activation,
                        To to) {
  HWY_DYNAMIC_DISPATCH(run_scale_and_activate)(block, from, scale, shift, activation, to);
}

void add_bias(Block block, From from, const float* bias, From residual, To to) {
  HWY_DYNAMIC_DISPATCH(run_add_bias)(block, from, bias, residual, to);
}

void combine(Block block, graph::Operation operation, Operand left, Operand right, To to) {
  HWY_DYNAMIC_DISPATCH(run_combine)(block, operation, left, right, to);
}

}  // namespace ddim::cpu
#endif
