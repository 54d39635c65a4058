// Highway reads this once for each instruction set, hence the unusual guard.
#if defined(DDIM_CPU_KERNELS_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#undef DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#else
#define DDIM_CPU_KERNELS_ACTIVATIONS_INL_H
#endif

#include <numbers>

#include "backends/cpu/kernels/vectors-inl.h"
#include "graph/parameters.h"

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

template <size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const std::array<float, kCount>& highest_first) {
  Vector sum = splat(highest_first[0]);
  unrolled<kCount - 1>([&](auto i) { sum = hn::MulAdd(sum, x, splat(highest_first[i + 1])); });
  return sum;
}

// addend + 2^power, to 2e-7.
HWY_INLINE Vector unclamped_exp2_plus(Vector power, Vector addend) {
  constexpr float kExponentBias = 127;
  const Vector whole = hn::Add(power, splat(kRounder + kExponentBias));
  const Vector fraction = hn::Sub(power, hn::Sub(whole, splat(kRounder + kExponentBias)));
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, whole)));
  // NOLINTBEGIN(modernize-use-std-numbers): a minimax fit, not the Taylor series.
  return hn::MulAdd(
      polynomial<6>(fraction, {0.00132647271F, 0.00967151286F, 0.0555073375F, 0.240222421F, 0.693146978F, 1}), scale,
      addend);
  // NOLINTEND(modernize-use-std-numbers)
}

#define DDIM_FORMULA HWY_INLINE
#include "backends/activation_formulas.h"
#undef DDIM_FORMULA

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
