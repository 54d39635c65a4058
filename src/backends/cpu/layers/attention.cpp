#include "backends/cpu/layers/attention.h"

#include <algorithm>

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/reductions.h"

namespace ddim::cpu {
namespace {

constexpr int64_t kBlockRows = 48;

// One matrix of an array's batch.
struct Matrix {
  Matrix(const Array& array, const Frame& frame, int64_t index)
      : data(array.in(frame) + index * array.layout.strides[0]),
        row_stride(array.layout.strides[1]),
        column_stride(array.layout.strides[2]) {}
  float* row(int64_t index) const { return data + index * row_stride; }

  float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// A right operand, with room for its product with a block of rows.
class Factor {
 public:
  explicit Factor(const Array& array)
      : matrix_(current_target(), 1, array.layout.sizes[1], array.layout.sizes[2], false) {}

  int64_t columns() const { return matrix_.columns; }
  int64_t floats() const { return odd_lines(matrix_.floats()) + kBlockRows * stride(); }
  void place_at(float* memory) { matrix_.data = memory; }

  void pack(const Matrix& from) const {
    for (int64_t panel = 0; panel < matrix_.panels(); ++panel) {
      pack_panel(matrix_, panel, from.data + matrix_.start_of(panel) * from.column_stride, from.row_stride,
                 from.column_stride);
    }
  }

  To times(From left, int64_t rows) const {
    std::array<const float*, kBlockRows> starts{};
    for (int64_t row = 0; row < rows; ++row) starts[row] = left.data + row * left.stride;
    const To result{matrix_.data + odd_lines(matrix_.floats()), stride()};
    multiply({{starts.data(), rows}, matrix_, 0, matrix_.panels(), result.data, result.stride, nullptr});
    return result;
  }

 private:
  int64_t stride() const { return odd_lines(matrix_.padded_columns); }

  PackedMatrix matrix_;
};

// Shares out the rows of every matrix of every image. Calls start(frame, matrix) and then work(frame, matrix, rows).
template <class Start, class Work>
void for_each_block(const Array& left, const Turn& turn, const Start& start, const Work& work) {
  const int64_t matrices = left.layout.sizes[0];
  const int64_t rows = left.layout.sizes[1];
  for_each_run(turn.share(turn.images() * matrices * rows), rows, [&](int64_t index, Span run) {
    const Frame& frame = turn.frames[index / matrices];
    start(frame, index % matrices);
    const int64_t blocks = divide_up(run.size(), kBlockRows);
    for (int64_t i = 0; i < blocks; ++i) work(frame, index % matrices, run.part(i, blocks));
  });
}

template <class Float>
Strided<Float> rows_from(const Matrix& matrix, int64_t first) {
  return {matrix.row(first), matrix.row_stride};
}

}  // namespace

Layer matmul_layer(const Array& left, const Array& right, const Array& result) {
  return [=, unplaced = Factor(right)](const Turn& turn) {
    Factor factor = unplaced;
    factor.place_at(turn.scratch.work.reserve<float>(factor.floats()));
    for_each_block(
        left, turn, [&](const Frame& frame, int64_t matrix) { factor.pack({right, frame, matrix}); },
        [&](const Frame& frame, int64_t matrix, Span rows) {
          const To product = factor.times(rows_from<const float>({left, frame, matrix}, rows.begin), rows.size());
          scale_and_activate({rows.size(), factor.columns()}, {product.data, product.stride}, {}, {},
                             rows_from<float>({result, frame, matrix}, rows.begin));
        });
  };
}

Layer attention_layer(const Array& queries, const Array& keys, const Array& values, float scale, const Array& result) {
  return [=, unplaced = std::array{Factor(keys), Factor(values)}](const Turn& turn) {
    Factor key = unplaced[0];
    Factor value = unplaced[1];
    float* const memory = turn.scratch.work.reserve<float>(key.floats() + value.floats());
    key.place_at(memory);
    value.place_at(memory + key.floats());
    for_each_block(
        queries, turn,
        [&](const Frame& frame, int64_t head) {
          key.pack({keys, frame, head});
          value.pack({values, frame, head});
        },
        [&](const Frame& frame, int64_t head, Span rows) {
          std::array<float, kBlockRows> sums{};
          const To scores = key.times(rows_from<const float>({queries, frame, head}, rows.begin), rows.size());
          exponentiate_rows({rows.size(), key.columns()}, {scores.data, scores.stride}, scale, scores, sums.data());
          const To blend = value.times({scores.data, scores.stride}, rows.size());
          combine({rows.size(), value.columns()}, graph::Operation::kDivide, {{blend.data, blend.stride}, false},
                  {{sums.data(), 1}, true}, rows_from<float>({result, frame, head}, rows.begin));
        });
  };
}

}  // namespace ddim::cpu
