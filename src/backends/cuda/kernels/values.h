#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/cuda/kernels/launch.h"

// The kernels also compile for a CPU, where tests run them.
#ifdef __CUDACC__
#define DDIM_DEVICE __device__ __forceinline__
#define DDIM_PRAGMA(text) _Pragma(#text)
#define DDIM_UNROLL DDIM_PRAGMA(unroll)
#define DDIM_UNROLL_BY(count) DDIM_PRAGMA(unroll count)
#else
#define DDIM_DEVICE inline
#define DDIM_UNROLL
#define DDIM_UNROLL_BY(count)
#endif

namespace ddim::cuda {

template <int kCount>
using Floats = std::array<float, kCount>;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Packed {
  std::array<T, kCount> values;
};

template <class T, int kCount>
DDIM_DEVICE Packed<T, kCount>& packed_at(const Map& map, int image, int64_t pixel, int channel) {
  T* const first = static_cast<T*>(map.data) + image * map.image_stride + pixel * map.pixel_stride + channel;
  return *reinterpret_cast<Packed<T, kCount>*>(first);
}

template <class T, int kCount>
DDIM_DEVICE Floats<kCount> widened(Packed<T, kCount> packed) {
  Floats<kCount> floats;
  DDIM_UNROLL
  for (int i = 0; i < kCount; ++i) floats[i] = static_cast<float>(packed.values[i]);
  return floats;
}

template <class T, int kCount>
DDIM_DEVICE Packed<T, kCount> narrowed(const Floats<kCount>& floats) {
  Packed<T, kCount> packed;
#ifdef __CUDA_ARCH__
  // One instruction rounds a pair, at several times the rate of one that rounds a single value.
  if constexpr (sizeof(T) == 2 && kCount % 2 == 0) {
    std::array<uint32_t, kCount / 2> pairs;
    DDIM_UNROLL
    for (int i = 0; i < kCount; i += 2) {
      if constexpr (std::is_same_v<T, c10::Half>) {
        const __half2 pair = __floats2half2_rn(floats[i], floats[i + 1]);
        memcpy(&pairs[i / 2], &pair, sizeof(pair));
      } else {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(floats[i], floats[i + 1]);
        memcpy(&pairs[i / 2], &pair, sizeof(pair));
      }
    }
    memcpy(&packed, &pairs, sizeof(packed));
  } else
#endif
  {
    DDIM_UNROLL
    for (int i = 0; i < kCount; ++i) packed.values[i] = static_cast<T>(floats[i]);
  }
  return packed;
}

template <int kCount>
DDIM_DEVICE Floats<kCount> values_at(const ChannelValues& from, int image, int channel, float fallback) {
  Floats<kCount> floats;
  DDIM_UNROLL
  for (int i = 0; i < kCount; ++i)
    floats[i] = from.data != nullptr ? from.data[image * from.image_stride + channel + i] : fallback;
  return floats;
}

/// The part that has a channel of the joined maps, which then counts from that part's first. Past them all, an empty
/// part. An index into `parts` that is not constant would move them to slow memory.
template <class Part>
DDIM_DEVICE Part part_with(const std::array<Part, kMaxParts>& parts, int& channel) {
  Part found{};
  DDIM_UNROLL
  for (int i = 0; i < kMaxParts; ++i) {
    if (found.channels > 0) continue;
    if (channel < parts[i].channels) {
      found = parts[i];
    } else {
      channel -= parts[i].channels;
    }
  }
  return found;
}

DDIM_DEVICE int start_of_slice(int slice, int slices, int pixels) {
  return static_cast<int>(int64_t{slice} * pixels / slices);
}

/// What a tiling gives to one block.
struct Tile {
  DDIM_DEVICE Tile(const Tiling& tiling, int block)
      : image(block / tiling.chunks / tiling.slices),
        slice(block / tiling.chunks % tiling.slices),
        first_column(block % tiling.chunks * tiling.columns),
        begin(start_of_slice(slice, tiling.slices, tiling.pixels)),
        end(start_of_slice(slice + 1, tiling.slices, tiling.pixels)),
        rows(kBlockThreads / tiling.columns) {}

  int image;
  int slice;
  int first_column;
  int begin;
  int end;
  /// Of threads. Each takes every so many pixels.
  int rows;
};

// What the activations' formulas are written in. Here a vector is one float.
using Vector = float;
DDIM_DEVICE float splat(float value) { return value; }

template <size_t kCount>
DDIM_DEVICE float polynomial(float x, const std::array<float, kCount>& highest_first) {
  float sum = highest_first[0];
  DDIM_UNROLL
  for (size_t i = 1; i < kCount; ++i) sum = sum * x + highest_first[i];
  return sum;
}

DDIM_DEVICE float unclamped_exp2_plus(float power, float addend) { return exp2f(power) + addend; }

// NOLINTBEGIN(readability-identifier-naming): these are Highway's names.
namespace hn {
DDIM_DEVICE float Add(float a, float b) { return a + b; }
DDIM_DEVICE float Sub(float a, float b) { return a - b; }
DDIM_DEVICE float Mul(float a, float b) { return a * b; }
DDIM_DEVICE float MulAdd(float a, float b, float c) { return a * b + c; }
DDIM_DEVICE float NegMulAdd(float a, float b, float c) { return c - a * b; }
DDIM_DEVICE float Min(float a, float b) { return fminf(a, b); }
DDIM_DEVICE float Max(float a, float b) { return fmaxf(a, b); }
DDIM_DEVICE float Abs(float a) { return fabsf(a); }
DDIM_DEVICE bool Lt(float a, float b) { return a < b; }
DDIM_DEVICE bool Gt(float a, float b) { return a > b; }
DDIM_DEVICE bool IsNaN(float a) { return std::isnan(a); }
DDIM_DEVICE float IfThenElse(bool condition, float a, float b) { return condition ? a : b; }
DDIM_DEVICE float IfThenZeroElse(bool condition, float b) { return condition ? 0 : b; }

// The quick division holds for divisors below 2^126, and the formulas' are below 2^121.
DDIM_DEVICE float Div(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}
}  // namespace hn
// NOLINTEND(readability-identifier-naming)

#define DDIM_FORMULA DDIM_DEVICE
#include "backends/activation_formulas.h"
#undef DDIM_FORMULA

}  // namespace ddim::cuda
