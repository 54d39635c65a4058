// Vector helpers for the kernels. Highway reads this once for each instruction set, hence the unusual guard.
#if defined(DDIM_CPU_KERNELS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DDIM_CPU_KERNELS_VECTORS_INL_H
#undef DDIM_CPU_KERNELS_VECTORS_INL_H
#else
#define DDIM_CPU_KERNELS_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr hn::RebindToSigned<Floats> kInts;
constexpr hn::Repartition<int16_t, Floats> kShorts;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

// Six rows of this many vectors, with their operands, fill the registers.
constexpr int kPanelVectors = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

// Adding this rounds a float below 2^22 to a whole number, which the low bits then hold.
constexpr float kRounder = 12582912.0F;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }

struct WholeVector {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(kFloats, from); }
  HWY_INLINE void store(Vector value, float* to) const { hn::StoreU(value, kFloats, to); }
  HWY_INLINE Vector load_or(Vector /*other*/, const float* from) const { return load(from); }
  HWY_INLINE Vector keep(Vector value) const { return value; }
};

// The lanes beyond `count` read as zero and are not written.
struct PartOfVector {
  size_t count;
  HWY_INLINE Vector load(const float* from) const { return hn::LoadN(kFloats, from, count); }
  HWY_INLINE void store(Vector value, float* to) const { hn::StoreN(value, kFloats, to, count); }
  HWY_INLINE Vector load_or(Vector other, const float* from) const { return hn::LoadNOr(other, kFloats, from, count); }
  HWY_INLINE Vector keep(Vector value) const { return hn::IfThenElseZero(hn::FirstN(kFloats, count), value); }
};

// Calls body(index, access) over `count` floats. The last few take the same arithmetic as the rest.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, WholeVector{});
  if (i < count) body(i, PartOfVector{static_cast<size_t>(count - i)});
}

// The same, but the last few floats go with some that are already done, since a partial store is slow on AVX2.
// `body` must not read what it writes.
template <class Body>
HWY_INLINE void for_each_vector_overlapping(int64_t count, const Body& body) {
  if (count < kLanes) return body(0, PartOfVector{static_cast<size_t>(count)});
  for (int64_t i = 0; i < count; i += kLanes) body(HWY_MIN(i, count - kLanes), WholeVector{});
}

// Rounds two vectors to int16, and puts a lane of each into every word.
HWY_INLINE Vector to_words(Vector low, Vector high, Vector gain) {
  const auto rounded = [&](Vector x) { return hn::BitCast(kInts, hn::MulAdd(x, gain, splat(kRounder))); };
  return hn::BitCast(
      kFloats, hn::OddEven(hn::BitCast(kShorts, hn::ShiftLeft<16>(rounded(high))), hn::BitCast(kShorts, rounded(low))));
}

// A run of values makes words in groups of two vectors, or fewer at its end. Calls use(first, half) for each: a word
// holds a value of the first half and the one that is `half` beyond it, or zero.
template <class Use>
HWY_INLINE void for_each_word_group(int64_t length, const Use& use) {
  int64_t first = 0;
  for (; first + 2 * kLanes <= length; first += 2 * kLanes) use(first, std::integral_constant<int64_t, kLanes>{});
  if (first < length) use(first, (length - first + 1) / 2);
}

// Calls use(low, high) with the places of each word's values.
template <class Use>
HWY_INLINE void for_each_word(int64_t length, const Use& use) {
  for (int64_t first = 0; first < length; first += 2 * kLanes) {
    const int64_t half = HWY_MIN(kLanes, (length - first + 1) / 2);
    for (int64_t low = first; low < first + half; ++low) use(low, low + half);
  }
}

// A loop that is surely unrolled, so that arrays indexed by it live in registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, kIndex>{}), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
