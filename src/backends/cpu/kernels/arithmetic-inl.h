// The two kinds of word that a product multiplies. Highway reads this once for each instruction set.
#if defined(DDIM_CPU_KERNELS_ARITHMETIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DDIM_CPU_KERNELS_ARITHMETIC_INL_H
#undef DDIM_CPU_KERNELS_ARITHMETIC_INL_H
#else
#define DDIM_CPU_KERNELS_ARITHMETIC_INL_H
#endif

#include <bit>

#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

struct FloatArithmetic {
  static constexpr bool kIsInt16 = false;
  using Sum = Vector;
  static HWY_INLINE Sum zero() { return hn::Zero(kFloats); }
  static HWY_INLINE Sum sum_from(Vector bits) { return bits; }
  static HWY_INLINE Vector to_floats(Sum sum) { return sum; }
  static HWY_INLINE float total_of(Sum sum) { return hn::ReduceSum(kFloats, sum); }
  static HWY_INLINE Vector add(Vector a, Vector b) { return hn::Add(a, b); }
  static HWY_INLINE Sum add_product(Vector a, Vector b, Sum sum) { return hn::MulAdd(a, b, sum); }
};

// Words and sums are kept as the bits of floats.
struct Int16Arithmetic {
  static constexpr bool kIsInt16 = true;
  using Sum = hn::Vec<decltype(kInts)>;
  static HWY_INLINE Sum zero() { return hn::Zero(kInts); }
  static HWY_INLINE Sum sum_from(Vector bits) { return hn::BitCast(kInts, bits); }
  static HWY_INLINE Vector to_floats(Sum sum) { return hn::ConvertTo(kFloats, sum); }
  static HWY_INLINE float total_of(Sum sum) { return std::bit_cast<float>(hn::ReduceSum(kInts, sum)); }
  static HWY_INLINE Vector add(Vector a, Vector b) {
    return hn::BitCast(kFloats, hn::Add(hn::BitCast(kShorts, a), hn::BitCast(kShorts, b)));
  }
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

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
