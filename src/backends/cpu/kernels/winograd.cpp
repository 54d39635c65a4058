#include "backends/cpu/kernels/winograd.h"

#include <algorithm>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

namespace {

template <int kCount>
using Line = std::array<Vector, kCount>;

HWY_INLINE Vector plus(Vector base, float factor, Vector x) { return hn::MulAdd(splat(factor), x, base); }
HWY_INLINE Vector minus(Vector base, float factor, Vector x) { return hn::NegMulAdd(splat(factor), x, base); }

// The filter's polynomial at `point` and at its negative, each divided by `divisor`.
HWY_INLINE Line<2> at_both_signs(const Line<3>& g, float point, float divisor) {
  const Vector even = hn::Mul(plus(g[0], point * point, g[2]), splat(1 / divisor));
  return {plus(even, point / divisor, g[1]), minus(even, point / divisor, g[1])};
}

// The points are these three, their negatives, and infinity.
struct Five {
  static constexpr TileSides kSides = sides_of(Scheme::kFive);
  static constexpr std::array kPoints{0.25F, 0.875F, 1.75F};

  static constexpr float square(int pair) { return kPoints[pair % 3] * kPoints[pair % 3]; }
  // The polynomial whose roots are the other two pairs, on every second value from `first`.
  static HWY_INLINE Vector others(int pair, const Line<7>& d, int first) {
    return plus(minus(d[first + 4], square(pair + 1) + square(pair + 2), d[first + 2]),
                square(pair + 1) * square(pair + 2), d[first]);
  }

  static HWY_INLINE Line<7> input(const Line<7>& d) {
    Line<7> v;
    unrolled<3>([&](auto pair) {
      v[2 * pair] = hn::MulAdd(splat(kPoints[pair]), others(pair, d, 0), others(pair, d, 1));
      v[2 * pair + 1] = hn::MulSub(splat(kPoints[pair]), others(pair, d, 0), others(pair, d, 1));
    });
    v[6] = minus(others(0, d, 2), square(0), others(0, d, 0));
    return v;
  }
  static HWY_INLINE Line<7> weights(const Line<3>& g) {
    const auto at = [&](int pair) {
      return at_both_signs(g, kPoints[pair],
                           2 * kPoints[pair] * (square(pair) - square(pair + 1)) * (square(pair) - square(pair + 2)));
    };
    return {at(0)[0], at(0)[1], at(1)[0], at(1)[1], at(2)[0], at(2)[1], g[2]};
  }
  static HWY_INLINE Line<5> output(const Line<7>& m) {
    Line<5> y;
    y[4] = m[6];
    unrolled<3>([&](auto pair) {
      const Vector sum = hn::Add(m[2 * pair], m[2 * pair + 1]);
      const Vector gap = hn::Sub(m[2 * pair], m[2 * pair + 1]);
      const auto add = [&](int i, float power, Vector term) {
        y[i] = pair == 0 && i < 4 ? hn::Mul(term, splat(power)) : plus(y[i], power, term);
      };
      y[0] = pair == 0 ? sum : hn::Add(y[0], sum);
      add(1, kPoints[pair], gap);
      add(2, square(pair), sum);
      add(3, square(pair) * kPoints[pair], gap);
      add(4, square(pair) * square(pair), sum);
    });
    return y;
  }
};

// The points are 0, A, -A, B, -B and infinity. These two amplify rounding less than half as much as 1 and 2 do.
struct Four {
  static constexpr TileSides kSides = sides_of(Scheme::kFour);
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE Line<6> input(const Line<6>& d) {
    const Vector even_a = minus(d[4], kBB, d[2]);
    const Vector odd_a = minus(d[3], kBB, d[1]);
    const Vector even_b = minus(d[4], kAA, d[2]);
    const Vector odd_b = minus(d[3], kAA, d[1]);
    return {minus(even_a, kAA, minus(d[2], kBB, d[0])),
            plus(even_a, kA, odd_a),
            minus(even_a, kA, odd_a),
            plus(even_b, kB, odd_b),
            minus(even_b, kB, odd_b),
            minus(minus(d[5], kBB, d[3]), kAA, odd_a)};
  }
  static HWY_INLINE Line<6> weights(const Line<3>& g) {
    const Line<2> a = at_both_signs(g, kA, 2 * kAA * (kAA - kBB));
    const Line<2> b = at_both_signs(g, kB, 2 * kBB * (kBB - kAA));
    return {hn::Mul(g[0], splat(1 / (kAA * kBB))), a[0], a[1], b[0], b[1], g[2]};
  }
  static HWY_INLINE Line<4> output(const Line<6>& m) {
    const Vector sum_a = hn::Add(m[1], m[2]);
    const Vector gap_a = hn::Sub(m[1], m[2]);
    const Vector sum_b = hn::Add(m[3], m[4]);
    const Vector gap_b = hn::Sub(m[3], m[4]);
    return {hn::Add(hn::Add(m[0], sum_a), sum_b), plus(hn::Mul(gap_a, splat(kA)), kB, gap_b),
            plus(hn::Mul(sum_a, splat(kAA)), kBB, sum_b), plus(plus(m[5], kA * kAA, gap_a), kB * kBB, gap_b)};
  }
};

// The points are 0, 1, -1 and infinity.
struct Two {
  static constexpr TileSides kSides = sides_of(Scheme::kTwo);

  static HWY_INLINE Line<4> input(const Line<4>& d) {
    return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE Line<4> weights(const Line<3>& g) {
    const Line<2> one = at_both_signs(g, 1, 2);
    return {g[0], one[0], one[1], g[2]};
  }
  static HWY_INLINE Line<2> output(const Line<4>& m) {
    return {hn::Add(hn::Add(m[0], m[1]), m[2]), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
};

// As `Four` with the points 1 and 2, on the input a b b c c d, for which the product at -1 is zero.
struct Upsampled {
  static constexpr TileSides kSides = sides_of(Scheme::kUpsampled);

  static HWY_INLINE Line<5> input(const Line<4>& d) {
    const Vector rise = hn::Sub(d[2], d[1]);
    return {plus(rise, 4, hn::Sub(d[0], d[1])), minus(d[2], 4, d[1]), rise, rise, minus(hn::Sub(d[3], d[2]), 4, rise)};
  }
  static HWY_INLINE Line<5> weights(const Line<3>& g) {
    // These divisors include the factors 2, 3 and -1 that `input` leaves out.
    return {hn::Mul(g[0], splat(0.25F)), at_both_signs(g, 1, -3)[0], at_both_signs(g, 2, 8)[0],
            at_both_signs(g, 2, -24)[1], g[2]};
  }
  static HWY_INLINE Line<4> output(const Line<5>& m) {
    const Vector sum = hn::Add(m[2], m[3]);
    const Vector gap = hn::Sub(m[2], m[3]);
    return {hn::Add(hn::Add(m[0], m[1]), sum), plus(m[1], 2, gap), plus(m[1], 4, sum),
            plus(hn::Add(m[1], m[4]), 8, gap)};
  }
};

// Applies a 1-D transform down the columns of a square and then along its rows.
template <int kFrom, int kTo, auto kTransform, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  std::array<Line<kFrom>, kTo> half_done;
  unrolled<kFrom>([&](auto x) {
    Line<kFrom> column;
    unrolled<kFrom>([&](auto y) { column[y] = read(y, x); });
    const Line<kTo> result = kTransform(column);
    unrolled<kTo>([&](auto y) { half_done[y][x] = result[y]; });
  });
  unrolled<kTo>([&](auto y) {
    const Line<kTo> result = kTransform(half_done[y]);
    unrolled<kTo>([&](auto x) { write(y, x, result[x]); });
  });
}

// Keeps the compiler from working out every address of a tile ahead of the loop, and then spilling them all.
template <class Pointer>
HWY_INLINE void advance(Pointer& pointer, int64_t stride) {
  pointer += stride;
  asm("" : "+r"(pointer));
}

template <class S, bool kInt16>
HWY_NOINLINE HWY_FLATTEN void input_tiles(const InputTiles& from, const Tiles& to) {
  constexpr int kSide = S::kSides.products;
  const auto rows = from.rows;
  const int64_t channels = from.channels;
  const int64_t position_stride = to.position_stride;
  const float* const gains = from.gains;
  for (int64_t tile = 0; tile < from.count; ++tile) {
    const auto transform = [&](int64_t channel, const auto& write) {
      int64_t column = tile * S::kSides.step * channels + channel;
      transform_square<S::kSides.input, kSide, S::input>(
          [&](auto y, auto x) {
            if (y == 0 && x > 0) advance(column, channels);
            return load(rows[y] + column);
          },
          write);
    };
    for (int64_t word = 0; word * (kInt16 ? 2 : 1) < channels; word += kLanes) {
      float* position = to.data + tile * to.tile_stride + word;
      const auto put = [&](Vector value) {
        store(value, position);
        advance(position, position_stride);
      };
      if constexpr (kInt16) {
        std::array<Line<kSide>, kSide> low;
        transform(2 * word, [&](auto y, auto x, Vector value) { low[y][x] = value; });
        transform(2 * word + std::min(kLanes, (channels + 1) / 2 - word),
                  [&](auto y, auto x, Vector high) { put(to_words(low[y][x], high, splat(gains[y * kSide + x]))); });
      } else {
        transform(word, [&](auto, auto, Vector value) { put(value); });
      }
    }
  }
}

template <class S, bool kWhole, bool kResidual>
HWY_NOINLINE HWY_FLATTEN void output_tile(const float* products, int64_t position_stride, const OutputTiles& to,
                                          int64_t left) {
  constexpr int kSide = S::kSides.products;
  const int64_t channels = to.channels;
  const int64_t row_stride = to.row_stride;
  const int64_t height = to.height;
  const int64_t width = to.width - left;
  float* const pixels = to.pixels;
  const float* const residual = to.ending.residual;
  const Vector gain = splat(to.ending.residual_gain);
  for_each_vector_overlapping(channels, [&](int64_t c, auto access) {
    const Vector bias = access.load(to.ending.bias + c);
    const float* position = products + c;
    int64_t place = left * channels + c;
    transform_square<kSide, S::kSides.output, S::output>(
        [&](auto y, auto x) {
          if (y > 0) advance(position, kSide * position_stride);
          if (y == 0 && x > 0) advance(position, (1 - (kSide - 1) * kSide) * position_stride);
          return load(position);
        },
        [&](auto y, auto x, Vector value) {
          if (x > 0) advance(place, channels);
          if (x == 0 && y > 0) advance(place, row_stride - (S::kSides.output - 1) * channels);
          if (!kWhole && (y >= height || x >= width)) return;
          value = hn::Add(value, bias);
          access.store(kResidual ? hn::MulAdd(access.load(residual + place), gain, value) : value, pixels + place);
        });
  });
}

template <class S>
void output_tiles(const Tiles& from, const OutputTiles& to) {
  constexpr int kSide = S::kSides.output;
  const float* products = from.data;
  for (int64_t left = 0; left < to.width; left += kSide, products += from.tile_stride) {
    const bool whole = to.height >= kSide && left + kSide <= to.width;
    const auto kernel = to.ending.residual != nullptr
                            ? (whole ? output_tile<S, true, true> : output_tile<S, false, true>)
                            : (whole ? output_tile<S, true, false> : output_tile<S, false, false>);
    kernel(products, from.position_stride, to, left);
  }
}

template <class Use>
HWY_INLINE void with_scheme(Scheme scheme, const Use& use) {
  if (scheme == Scheme::kFive) use(Five{});
  if (scheme == Scheme::kFour) use(Four{});
  if (scheme == Scheme::kTwo) use(Two{});
  if (scheme == Scheme::kUpsampled) use(Upsampled{});
}

}  // namespace

float run_input_growth(Scheme scheme, int64_t position) {
  float growth = 0;
  with_scheme(scheme, [&]<class S>(S) {
    std::array<float, S::kSides.products> sums{};
    for (int pixel = 0; pixel < S::kSides.input; ++pixel) {
      Line<S::kSides.input> unit;
      unit.fill(splat(0));
      unit[pixel] = splat(1);
      const Line<S::kSides.products> spread = S::input(unit);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += hn::GetLane(hn::Abs(spread[i]));
    }
    growth = sums[position / sums.size()] * sums[position % sums.size()];
  });
  return growth;
}

void run_transform_input(Scheme scheme, const InputTiles& from, const Tiles& to) {
  with_scheme(scheme, [&]<class S>(S) {
    from.gains != nullptr ? input_tiles<S, true>(from, to) : input_tiles<S, false>(from, to);
  });
}

void run_transform_output(Scheme scheme, const Tiles& from, const OutputTiles& to) {
  with_scheme(scheme, [&]<class S>(S) { output_tiles<S>(from, to); });
}

HWY_FLATTEN void run_transform_weights(Scheme scheme, const float* taps, int64_t count, float* positions,
                                       int64_t position_stride) {
  with_scheme(scheme, [&]<class S>(S) {
    for (int64_t i = 0; i < count; i += kLanes) {
      transform_square<3, S::kSides.products, S::weights>(
          [&](auto y, auto x) { return load(taps + (y * 3 + x) * count + i); },
          [&](auto y, auto x, Vector value) {
            store(value, positions + (y * S::kSides.products + x) * position_stride + i);
          });
    }
  });
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(run_input_growth);
HWY_EXPORT(run_transform_input);
HWY_EXPORT(run_transform_output);
HWY_EXPORT(run_transform_weights);

float input_growth(Scheme scheme, int64_t position) { return HWY_DYNAMIC_DISPATCH(run_input_growth)(scheme, position); }

void transform_input(Scheme scheme, const InputTiles& from, const Tiles& to) {
  HWY_DYNAMIC_DISPATCH(run_transform_input)(scheme, from, to);
}

void transform_output(Scheme scheme, const Tiles& from, const OutputTiles& to) {
  HWY_DYNAMIC_DISPATCH(run_transform_output)(scheme, from, to);
}

void transform_weights(Scheme scheme, const float* taps, int64_t count, float* positions, int64_t position_stride) {
  HWY_DYNAMIC_DISPATCH(run_transform_weights)(scheme, taps, count, positions, position_stride);
}

}  // namespace ddim::cpu
#endif
