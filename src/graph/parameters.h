#pragma once

#include <array>
#include <cstdint>

// What operators are parameterised by. Kernels include this, so it needs nothing of LibTorch.
namespace ddim::graph {

struct Activation {
  enum class Kind { kNone, kSilu, kLeakyRelu, kGelu, kGeluTanh, kMish, kSigmoid, kTanh, kElu };
  Kind kind = Kind::kNone;
  /// The slope of a leaky ReLU, which is zero for a plain one, or the alpha of an ELU.
  float slope = 0;

  bool operator==(const Activation&) const = default;
};

enum class Operation { kAdd, kSubtract, kMultiply, kDivide, kMaximum };

/// How a convolution moves along one axis.
struct Sweep {
  /// What the padding holds.
  enum class Fill { kZeros, kReflection, kEdge, kOtherSide };

  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  Fill fill = Fill::kZeros;

  int64_t span() const { return (taps - 1) * dilation + 1; }
  bool is_padded() const { return pad_before != 0 || pad_after != 0; }
  int64_t steps_over(int64_t size) const { return (size + pad_before + pad_after - span()) / stride + 1; }

  /// Which of `size` pixels stands at a place of the padded axis, or -1 for a zero.
  template <class Index>
  constexpr Index pixel_at(Index place, Index size) const {
    const Index pixel = place - static_cast<Index>(pad_before);
    if (pixel >= 0 && pixel < size) return pixel;
    if (fill == Fill::kZeros || pixel >= size + pad_after) return -1;
    if (fill == Fill::kReflection) return pixel < 0 ? -pixel : 2 * size - 2 - pixel;
    if (fill == Fill::kEdge) return pixel < 0 ? 0 : size - 1;
    return pixel < 0 ? pixel + size : pixel - size;
  }

  bool operator==(const Sweep&) const = default;
};

/// Down, then across. A 1-D signal is a single column.
using Window = std::array<Sweep, 2>;

struct Norm {
  enum class Over { kNothing, kGroups, kPixel };
  Over over = Over::kNothing;
  int64_t groups = 0;
  /// Whether the mean is taken off. It always is for groups.
  bool centred = true;
  /// The divisor is max(sqrt(variance + eps), floor).
  float eps = 0;
  float floor = 0;

  bool operator==(const Norm&) const = default;
};

}  // namespace ddim::graph
