#include "backends/cpu/layers/matmul.h"

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/layers/matrices.h"

namespace ddim::cpu {

Layer matmul_layer(const Array& left, const Array& right, const Array& result) {
  constexpr int64_t kBlockRows = 48;
  const int64_t matrices = left.layout.sizes[0];
  const int64_t rows = left.layout.sizes[1];
  const PackedMatrix unplaced(current_target(), 1, right.layout.sizes[1], right.layout.sizes[2], false);
  const int64_t stride = odd_lines(unplaced.padded_columns);
  return [=](const Turn& turn) {
    PackedMatrix packed = unplaced;
    packed.data = turn.scratch.operands.reserve<float>(packed.floats());
    const To products{turn.scratch.work.reserve<float>(kBlockRows * stride), stride};
    for_each_run(turn.share(turn.images() * matrices * rows), rows, [&](int64_t index, Span run) {
      const auto matrix_of = [&](const Array& array) {
        return Matrix(array, turn.frames[index / matrices], index % matrices);
      };
      const Matrix from = matrix_of(left);
      const Matrix factor = matrix_of(right);
      const Matrix to = matrix_of(result);
      for (int64_t panel = 0; panel < packed.panels(); ++panel)
        pack_panel(packed, panel, factor.at(0, packed.start_of(panel)), factor.row_stride, factor.column_stride);
      const int64_t blocks = divide_up(run.size(), kBlockRows);
      for (int64_t i = 0; i < blocks; ++i) {
        const Span block = run.part(i, blocks);
        std::array<const float*, kBlockRows> starts{};
        for (int64_t row = 0; row < block.size(); ++row) starts[row] = from.at(block.begin + row);
        multiply({{starts.data(), block.size()}}, packed, 0, packed.panels(), products);
        scale_and_activate({block.size(), packed.columns}, {products.data, stride}, {}, {},
                           {to.at(block.begin), to.row_stride});
      }
    });
  };
}

}  // namespace ddim::cpu
