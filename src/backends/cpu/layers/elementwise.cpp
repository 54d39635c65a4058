#include "backends/cpu/layers/elementwise.h"

#include <algorithm>

#include "backends/cpu/kernels/reductions.h"

namespace ddim::cpu {
namespace {

constexpr size_t kMaxArrays = 3;
using Offsets = std::array<int64_t, kMaxArrays>;

struct Axis {
  int64_t size;
  Offsets strides;
};

// Innermost first by the first array's layout, merged where all agree, and at least two. `skipped` is left out.
std::vector<Axis> loop_axes(const std::vector<Array>& arrays, int64_t skipped = -1) {
  std::vector<Axis> axes;
  const graph::Shape order = arrays[0].layout.axis_order();
  for (auto i = std::ssize(order) - 1; i >= 0; --i) {
    Axis axis{arrays[0].layout.sizes[order[i]], {}};
    if (axis.size == 1 || order[i] == skipped) continue;
    bool continues = !axes.empty();
    for (size_t a = 0; a < arrays.size(); ++a) {
      axis.strides[a] = arrays[a].layout.strides[order[i]];
      continues = continues && axis.strides[a] == axes.back().strides[a] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.push_back({1, {1, 1, 1}});
  return axes;
}

int64_t count_of(std::span<const Axis> axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

// Where item `index` of the axes lies in each array. Items beyond their count belong to later images.
std::array<float*, kMaxArrays> locate(const std::vector<Array>& arrays, std::span<const Axis> axes, int64_t index,
                                      const Turn& turn) {
  Offsets offsets{};
  for (const Axis& axis : axes) {
    for (size_t a = 0; a < kMaxArrays; ++a) offsets[a] += index % axis.size * axis.strides[a];
    index /= axis.size;
  }
  std::array<float*, kMaxArrays> places{};
  for (size_t a = 0; a < arrays.size(); ++a) places[a] = arrays[a].in(turn.frames[index]) + offsets[a];
  return places;
}

// Makes a block's rows run through adjacent values, or repeat one.
Operand gathered(Block block, const float* data, int64_t row_stride, int64_t step, bool may_repeat, float* buffer) {
  if (step == 1 || (step == 0 && may_repeat)) return {{data, row_stride}, step == 0};
  for (int64_t i = 0; i < block.length; ++i) {
    for (int64_t row = 0; row < block.rows; ++row) buffer[row * block.length + i] = data[row * row_stride + i * step];
  }
  return {{buffer, block.length}, false};
}

// Covers the arrays, of which the first is written, in blocks that fit the nearest cache.
template <class Kernel>
Layer blockwise(const std::vector<Array>& arrays, Kernel kernel) {
  constexpr int64_t kBlockFloats = 2048;
  constexpr int64_t kGatheredLength = 128;
  std::vector<Axis> axes = loop_axes(arrays);
  // A result that is a slice may have gaps even in its innermost axis.
  if (axes[0].strides[0] != 1) axes.insert(axes.begin(), {1, {1, 1, 1}});
  // A block's rows run along the axis that makes it largest, and are then few calls however short each is.
  if (axes[0].size * axes[1].size < kGatheredLength)
    std::iter_swap(axes.begin() + 1, std::ranges::max_element(axes.begin() + 1, axes.end(), {}, &Axis::size));
  const bool gathers = std::ranges::any_of(axes[0].strides, [](int64_t stride) { return stride > 1; });
  const int64_t length = std::min(axes[0].size, gathers ? kGatheredLength : kBlockFloats);
  const int64_t rows = kBlockFloats / length;
  const int64_t across = divide_up(axes[0].size, length);
  const int64_t blocks = across * divide_up(axes[1].size, rows);
  return [=](const Turn& turn) {
    const std::span<const Axis> outer = std::span(axes).subspan(2);
    float* const buffers = turn.scratch.work.reserve<float>(kMaxArrays * kBlockFloats);
    for_each_run(turn.share(turn.images() * count_of(outer) * blocks), blocks, [&](int64_t item, Span run) {
      const std::array<float*, kMaxArrays> places = locate(arrays, outer, item, turn);
      for (int64_t i = run.begin; i < run.end; ++i) {
        const int64_t left = i % across * length;
        const int64_t top = i / across * rows;
        const Block block{std::min(rows, axes[1].size - top), std::min(length, axes[0].size - left)};
        const auto corner = [&](size_t a) { return places[a] + top * axes[1].strides[a] + left * axes[0].strides[a]; };
        const auto operand = [&](size_t a) {
          return gathered(block, corner(a), axes[1].strides[a], axes[0].strides[a], arrays.size() > 2,
                          buffers + a * kBlockFloats);
        };
        kernel(block, operand, To{corner(0), axes[1].strides[0]});
      }
    });
  };
}

Layer softmax_along_rows(const std::vector<Array>& arrays, int64_t length, const std::vector<Axis>& axes) {
  constexpr int64_t kRowsAtOnce = 32;
  return [=](const Turn& turn) {
    const std::span<const Axis> outer = std::span(axes).subspan(1);
    for_each_run(turn.share(turn.images() * count_of(axes)), axes[0].size, [&](int64_t item, Span run) {
      const auto places = locate(arrays, outer, item, turn);
      std::array<float, kRowsAtOnce> sums{};
      const To weights{turn.scratch.work.reserve<float>(kRowsAtOnce * odd_lines(length)), odd_lines(length)};
      for (int64_t row = run.begin; row < run.end; row += kRowsAtOnce) {
        const Block block{std::min(kRowsAtOnce, run.end - row), length};
        const To to{places[0] + row * axes[0].strides[0], axes[0].strides[0]};
        exponentiate_rows(block, {places[1] + row * axes[0].strides[1], axes[0].strides[1]}, 1, weights, sums.data());
        combine(block, graph::Operation::kDivide, {{weights.data, weights.stride}, false}, {{sums.data(), 1}, true},
                to);
      }
    });
  };
}

Layer softmax_down_columns(const std::vector<Array>& arrays, const Axis& along, const std::vector<Axis>& axes) {
  constexpr int64_t kColumnsAtOnce = kCacheLine / sizeof(float);
  const int64_t strips = divide_up(axes[0].size, kColumnsAtOnce);
  return [=](const Turn& turn) {
    const std::span<const Axis> outer = std::span(axes).subspan(1);
    for_each_run(turn.share(turn.images() * count_of(outer) * strips), strips, [&](int64_t item, Span run) {
      const auto places = locate(arrays, outer, item, turn);
      const int64_t left = run.begin * kColumnsAtOnce;
      softmax_columns({along.size, std::min(run.end * kColumnsAtOnce, axes[0].size) - left},
                      {places[1] + left, along.strides[1]}, {places[0] + left, along.strides[0]});
    });
  };
}

}  // namespace

Layer activation_layer(const Array& from, graph::Activation activation, const Array& to) {
  return blockwise({to, from}, [activation](Block block, const auto& operand, To result) {
    scale_and_activate(block, operand(1).from, {}, activation, result);
  });
}

Layer arithmetic_layer(graph::Operation operation, const Array& left, const Array& right, const Array& to) {
  return blockwise({to, left, right}, [operation](Block block, const auto& operand, To result) {
    combine(block, operation, operand(1), operand(2), result);
  });
}

Layer softmax_layer(const Array& from, int64_t axis, const Array& to) {
  const std::vector<Array> arrays{to, from};
  const Axis along{to.layout.sizes[axis], {to.layout.strides[axis], from.layout.strides[axis]}};
  const std::vector<Axis> axes = loop_axes(arrays, axis);
  return along.size == 1 || along.strides[0] == 1 ? softmax_along_rows(arrays, along.size, axes)
                                                  : softmax_down_columns(arrays, along, axes);
}

}  // namespace ddim::cpu
