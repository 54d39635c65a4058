// Highway reads this once for each instruction set, hence the unusual guard.
#if defined(DDIM_CPU_KERNELS_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#undef DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#else
#define DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#endif

#include <numbers>

#include "cpu/kernels/vectors-inl.h"
#include "graph/parameters.h"

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

constexpr float kLog2E = std::numbers::log2e_v<float>;

template <size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const std::array<float, kCount>& highest_first) {
  Vector sum = splat(highest_first[0]);
  unrolled<kCount - 1>([&](auto i) { sum = hn::MulAdd(sum, x, splat(highest_first[i + 1])); });
  return sum;
}

// addend + 2^power, to 2e-7. The clamp keeps slow subnormal numbers out of later products.
HWY_INLINE Vector exp2_plus(Vector power, Vector addend) {
  constexpr float kLimit = 60;
  constexpr float kExponentBias = 127;
  const Vector clamped = hn::Max(splat(-kLimit), hn::Min(splat(kLimit), power));
  const Vector whole = hn::Add(clamped, splat(kRounder + kExponentBias));
  const Vector fraction = hn::Sub(clamped, hn::Sub(whole, splat(kRounder + kExponentBias)));
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, whole)));
  return hn::MulAdd(
      polynomial<6>(fraction, {0.00132647271F, 0.00967151286F, 0.0555073375F, 0.240222421F, 0.693146978F, 1}), scale,
      addend);
}

// numerator / (1 + e^-x)
HWY_INLINE Vector times_sigmoid(Vector numerator, Vector x) {
  return hn::Div(numerator, exp2_plus(hn::Mul(x, splat(-kLog2E)), splat(1)));
}

// A clamp may turn NaN into a number; an activation must not.
HWY_INLINE Vector keeping_nan(Vector result, Vector x) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE Vector gelu(Vector x) {
  // erfc by Abramowitz and Stegun 7.1.26, to 1.5e-7.
  const Vector z = hn::Mul(hn::Abs(x), splat(1 / std::numbers::sqrt2_v<float>));
  const Vector t = hn::Div(splat(1), hn::MulAdd(z, splat(0.3275911F), splat(1)));
  const Vector series =
      hn::Mul(t, polynomial<5>(t, {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}));
  const Vector tail = hn::Mul(series, exp2_plus(hn::MulAdd(hn::Mul(z, z), splat(-kLog2E), splat(-1)), splat(0)));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE Vector gelu_by_tanh(Vector x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.5957691216F;
  return times_sigmoid(
      x, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(0.044715F * kTwiceRootOfTwoOverPi), splat(kTwiceRootOfTwoOverPi))));
}

HWY_INLINE Vector mish(Vector x) {
  const Vector e = exp2_plus(hn::Mul(x, splat(kLog2E)), splat(0));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  // Near zero the series keeps the relative precision that the difference would lose.
  const Vector series = hn::Mul(x, polynomial<4>(hn::Mul(x, x), {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1}));
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0.2F)), hn::Sub(times_sigmoid(splat(2), hn::Add(x, x)), splat(1)),
                        series);
}

// Calls use(function) with the activation as a function of a vector, so that loops are compiled for each.
template <class Use>
HWY_INLINE void with_activation(graph::Activation activation, const Use& use) {
  using enum graph::Activation::Kind;
  const Vector slope = splat(activation.slope);
  switch (activation.kind) {
    case kNone:
      return use([](Vector x) { return x; });
    case kSilu:
      return use([](Vector x) { return times_sigmoid(x, x); });
    case kLeakyRelu:
      return use([slope](Vector x) { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x); });
    case kGelu:
      return use([](Vector x) { return gelu(x); });
    case kGeluTanh:
      return use([](Vector x) { return gelu_by_tanh(x); });
    case kMish:
      return use([](Vector x) { return mish(x); });
    case kSigmoid:
      return use([](Vector x) { return keeping_nan(times_sigmoid(splat(1), x), x); });
    case kTanh:
      return use([](Vector x) { return hyperbolic_tangent(x); });
    case kElu:
      return use([slope](Vector x) {
        return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(slope, exp2_plus(hn::Mul(x, splat(kLog2E)), splat(-1))), x);
      });
  }
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
