#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/kernels/target.h"
#include "backends/cpu/layers/memory.h"
#include "graph/layout.h"

// A layer is a node made ready to run. Its work is cut into shares, which a team's threads take. How a
// result is summed depends on the layer's shape alone, so that neither the batch nor the team changes a bit of it.
namespace ddim::cpu {

/// Where one image's own values lie, those of its timestep and label, and those of its conditions.
struct Frame {
  std::byte* image;
  std::byte* step;
  std::byte* request;
};

struct Address {
  enum class Space { kImage, kStep, kRequest, kFixed };
  Space space = Space::kImage;
  int64_t bytes = 0;
  std::byte* fixed = nullptr;

  template <class T = float>
  T* in(const Frame& frame) const {
    return reinterpret_cast<T*>((space == Space::kImage     ? frame.image
                                 : space == Space::kStep    ? frame.step
                                 : space == Space::kRequest ? frame.request
                                                            : fixed) +
                                bytes);
  }
};

/// An array of floats.
struct Array {
  Address address;
  graph::Layout layout;

  float* in(const Frame& frame) const { return address.in(frame) + layout.offset; }
};

/// An array whose pixels follow each other evenly, each with its channels side by side.
struct Map {
  explicit Map(const Array& values)
      : array(values),
        channels(values.layout.sizes[1]),
        height(values.layout.sizes[2]),
        width(values.layout.sizes.size() > 3 ? values.layout.sizes[3] : 1),
        pixel_stride(values.layout.strides[width > 1 ? 3 : 2]) {}

  int64_t pixels() const { return height * width; }
  float* pixel(const Frame& frame, int64_t index) const { return array.in(frame) + index * pixel_stride; }

  Array array;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t pixel_stride;
};

/// A thread's working memory, which stops growing after the first call.
struct Scratch {
  Pages rows;
  Pages work;
  Pages operands;
  std::vector<const float*> pointers;
  std::vector<int64_t> tags;
  std::vector<double> sums;
  std::vector<float> pixels;
  std::vector<float> squares;
};

/// At least `floats`, in an odd number of cache lines: streams that far apart do not compete for the same cache sets.
constexpr int64_t odd_lines(int64_t floats) {
  constexpr int64_t kLine = kCacheLine / sizeof(float);
  return (divide_up(floats, kLine) / 2 * 2 + 1) * kLine;
}

struct Span {
  int64_t begin;
  int64_t end;
  int64_t size() const { return end - begin; }
  /// One of `parts` nearly equal parts.
  Span part(int64_t index, int64_t parts) const {
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

/// What a thread is given to do one share of a layer.
struct Turn {
  std::span<const Frame> frames;
  int shares;
  int rank;
  /// Every share of one phase is done before the next begins. Most layers have only one.
  int64_t phase;
  Scratch& scratch;
  /// Working memory that the whole team sees.
  float* shared;

  int64_t images() const { return std::ssize(frames); }
  Span share(int64_t count) const { return Span{0, count}.part(rank, shares); }
};

/// Cuts a span where it crosses a multiple of `period`, and calls visit(multiple, span within that period).
template <class Visit>
void for_each_run(Span span, int64_t period, const Visit& visit) {
  for (int64_t index = span.begin / period; span.begin < span.end; span.begin = ++index * period) {
    visit(index, Span{span.begin - index * period, std::min(span.end - index * period, period)});
  }
}

using Layer = std::function<void(const Turn&)>;

/// How many phases a layer has. Empty for one.
using Phases = std::function<int64_t(int64_t images, int shares)>;

}  // namespace ddim::cpu
