#include "backends/cpu/every_target.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/reductions.h"
#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/kernels/winograd.h"
#include "graph/interpreter.h"

namespace ddim::cpu {
namespace {

using at::Tensor;
using Kernels = EveryTarget;

// Rows that start off a vector's boundary and lie among NaNs. A read beyond them spoils the result, and a write beyond
// them is counted.
class Fenced {
 public:
  Fenced(Block block, int64_t misalignment, int64_t gap = 3)
      : all_(at::full({block.rows * (block.length + gap) + 2 * kMargin}, NAN)),
        values(all_.as_strided({block.rows, block.length}, {block.length + gap, 1}, kMargin + misalignment)) {
    values.normal_(0, 2);
  }

  float* data() const { return values.data_ptr<float>(); }
  From from() const { return {data(), values.stride(0)}; }
  To to() const { return {data(), values.stride(0)}; }
  Tensor exact() const { return values.to(at::kDouble); }

  // Value by value, where an error over the whole would hide one wrong lane.
  testing::AssertionResult is_near(const Tensor& expected, double tolerance = 3e-6) const {
    const Tensor wanted = expected.reshape(values.sizes());
    const Tensor wrong = ((exact() - wanted).abs() <= tolerance * (1 + wanted.abs())).logical_not();
    if (!wrong.any().item<bool>()) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "at " << wrong.nonzero()[0] << ", " << values.index({wrong})[0].item<float>()
                                       << " is not " << wanted.index({wrong})[0].item<double>();
  }

  testing::AssertionResult holds_only(const Tensor& expected, double tolerance = 3e-6) const {
    if (all_.numel() - all_.isnan().sum().item<int64_t>() > values.numel())
      return testing::AssertionFailure() << "it wrote beyond its rows";
    return is_near(expected, tolerance);
  }

 private:
  static constexpr int64_t kMargin = 64;
  Tensor all_;

 public:
  Tensor values;
};

// Room for kernels that write whole vectors.
constexpr int64_t kVectorGap = 19;

// Every length up to past four of the widest vectors, with varied numbers of rows and starts.
void sweep(const std::function<void(Block, int64_t misalignment)>& check) {
  for (int64_t length = 1; length <= 70; ++length) {
    for (const int64_t misalignment : {int64_t{0}, 1 + length % 15}) {
      const Block block{1 + (length + 3 * misalignment) % 9, length};
      SCOPED_TRACE(testing::Message() << block.rows << " x " << length << " at " << misalignment);
      check(block, misalignment);
    }
  }
}

TEST_P(Kernels, ScaleAndActivate) {
  sweep([](Block block, int64_t at) {
    const Fenced x(block, at);
    const Fenced by_column({2, block.length}, at / 2);
    const Fenced by_row({2, block.rows}, at / 3);
    const auto second = [](const Fenced& pair) { return pair.data() + pair.from().stride; };
    const auto scaled = [&](const Tensor& values) { return values * by_column.exact()[0] + by_column.exact()[1]; };
    const std::vector<std::pair<Scaling, Tensor>> scalings{
        {{}, x.exact()},
        {{by_column.data(), second(by_column)}, scaled(x.exact())},
        {{by_column.data(), second(by_column), by_row.data(), second(by_row)},
         scaled(x.exact() * by_row.exact()[0].unsqueeze(1) + by_row.exact()[1].unsqueeze(1))}};
    for (int kind = 0; kind <= static_cast<int>(graph::Activation::Kind::kElu); ++kind) {
      const graph::Activation activation{static_cast<graph::Activation::Kind>(kind), 0.25F};
      for (const auto& [scaling, before] : scalings) {
        const Fenced y(block, at / 2 + 1, 1);
        scale_and_activate(block, x.from(), scaling, activation, y.to());
        EXPECT_TRUE(y.holds_only(graph::evaluate({graph::Activate{activation}, {}, {}}, {before}), 1e-5)) << kind;
      }
    }
  });
}

TEST_P(Kernels, AddBias) {
  sweep([](Block block, int64_t at) {
    const Fenced x(block, at, 1);
    const Fenced bias({1, block.length}, at / 2);
    const Fenced residual(block, at / 3);
    for (const bool adds : {false, true}) {
      const Fenced y(block, at / 2 + 1);
      add_bias(block, x.from(), {bias.data(), adds ? residual.data() : nullptr, 0.5F}, y.to());
      EXPECT_TRUE(y.holds_only(x.exact() + bias.exact() + (adds ? 0.5 : 0) * residual.exact()));
    }
  });
}

TEST_P(Kernels, WeightedSum) {
  sweep([](Block block, int64_t at) {
    const Fenced a(block, at);
    const Fenced b(block, at / 2);
    const Fenced weights({2, block.length}, at / 3, 0);
    const Fenced y(block, at / 2 + 1, 1);
    weighted_sum(block, std::array<const float*, 2>{a.data(), b.data()}, a.from().stride, weights.data(), y.to());
    EXPECT_TRUE(y.holds_only(a.exact() * weights.exact()[0] + b.exact() * weights.exact()[1]));
  });
}

TEST_P(Kernels, Combine) {
  sweep([](Block block, int64_t at) {
    for (int choice = 0; choice < 3 * (static_cast<int>(graph::Operation::kMaximum) + 1); ++choice) {
      const auto operation = static_cast<graph::Operation>(choice / 3);
      const Fenced left({block.rows, choice % 3 == 1 ? 1 : block.length}, at);
      const Fenced right({block.rows, choice % 3 == 2 ? 1 : block.length}, at / 2);
      const Fenced y(block, at / 3);
      combine(block, operation, {left.from(), choice % 3 == 1}, {right.from(), choice % 3 == 2}, y.to());
      EXPECT_TRUE(y.holds_only(graph::evaluate({graph::Arithmetic{operation}, {}, {}}, {left.exact(), right.exact()})));
    }
  });
}

TEST_P(Kernels, Moments) {
  sweep([](Block block, int64_t at) {
    const Fenced x(block, at);
    const Fenced moments({2, block.length}, at / 2, kVectorGap);
    column_moments(block, x.from(), moments.data(), moments.data() + moments.to().stride);
    const Tensor means = x.exact().mean(0);
    EXPECT_TRUE(moments.is_near(at::stack({means, (x.exact() - means).square().sum(0)}), 2e-5));

    const Fenced centres({1, block.rows}, at / 2);
    const Fenced totals({1, block.rows}, at / 3);
    Tensor expected = totals.exact() + x.exact().sum(1);
    add_row_sums(block, x.from(), totals.data());
    EXPECT_TRUE(totals.holds_only(expected, 1e-5));
    expected = totals.exact() + (x.exact() - centres.exact().t()).square().sum(1);
    add_row_squares(block, x.from(), centres.data(), totals.data());
    EXPECT_TRUE(totals.holds_only(expected, 1e-5));

    const float largest = largest_square(block, x.from());
    EXPECT_GE(largest, x.exact().square().sum(1).max().item<double>() * (1 - 1e-6));
    EXPECT_LE(largest, x.exact().square().sum().item<double>() * (1 + 1e-6));
  });
}

TEST_P(Kernels, Softmax) {
  sweep([](Block block, int64_t at) {
    const Fenced x(block, at);
    const Fenced down(block, at / 2);
    softmax_columns(block, x.from(), down.to());
    EXPECT_TRUE(down.holds_only(x.exact().softmax(0)));

    const Fenced across(block, at / 3, kVectorGap);
    const Fenced sums({1, block.rows}, at / 2);
    exponentiate_rows(block, x.from(), 0.7F, across.to(), sums.data());
    EXPECT_TRUE(sums.holds_only(across.exact().sum(1)));
    across.values.div_(sums.values.t());
    EXPECT_TRUE(across.is_near((0.7F * x.exact()).softmax(1)));
  });
}

TEST_P(Kernels, Transpose) {
  sweep([](Block narrow, int64_t at) {
    const Block block{narrow.rows * (1 + at % 5), narrow.length};
    const Fenced x(block, at);
    const Fenced y({block.length, block.rows}, at / 2);
    transpose(block, x.from(), y.to());
    EXPECT_TRUE(y.holds_only(x.exact().t(), 0));
  });
}

TEST_P(Kernels, Product) {
  sweep([](Block block, int64_t at) {
    const int64_t segments = 1 + at % 3;
    const int64_t columns = 1 + (block.length * 37 + at) % 150;
    const Fenced left({block.rows * segments, block.length}, at);
    const Fenced right({segments * block.length, columns}, at / 2);
    const Tensor rows = left.exact().reshape({block.rows, -1});
    std::vector<const float*> starts(block.rows * segments);
    for (size_t i = 0; i < starts.size(); ++i) starts[i] = left.data() + i * left.from().stride;
    for (const auto& [int16, paired] : {std::pair{false, false}, {false, true}, {true, false}, {true, true}}) {
      PackedMatrix matrix(current_target(), segments, block.length, columns, int16, paired);
      const Tensor packed = at::full({matrix.floats()}, NAN);
      const Tensor scratch = at::full({matrix.scratch_floats(block.rows) + 1}, NAN);
      matrix.data = packed.data_ptr<float>();
      for (int64_t panel = 0; panel < matrix.panels(); ++panel)
        pack_panel(matrix, panel, right.data() + matrix.start_of(panel), right.from().stride, 1);
      const Fenced y({block.rows, columns}, at / 3, kVectorGap);
      multiply(make_ready({starts.data(), block.rows}, matrix, scratch.data_ptr<float>()), matrix, 0, matrix.panels(),
               y.to());
      // Rounding errs in proportion to the norms of the row and the column.
      const Tensor norms = rows.norm(2, {1}, true) * right.exact().norm(2, {0}, true);
      y.values.div_(norms);
      EXPECT_TRUE(y.is_near(rows.mm(right.exact()) / norms, int16 ? 1e-4 : 1e-6)) << columns << " " << int16;
    }
  });
}

Tensor product_of(const Tensor& left, const Tensor& right, bool int16, bool paired) {
  PackedMatrix matrix(current_target(), 1, right.size(0), right.size(1), int16, paired);
  const Tensor packed = at::empty({matrix.floats()});
  const Tensor scratch = at::empty({matrix.scratch_floats(left.size(0)) + 1});
  Tensor result = at::empty({left.size(0), matrix.padded_columns});
  matrix.data = packed.data_ptr<float>();
  for (int64_t panel = 0; panel < matrix.panels(); ++panel)
    pack_panel(matrix, panel, right.data_ptr<float>() + matrix.start_of(panel), right.size(1), 1);
  std::vector<const float*> starts;
  for (const Tensor& row : left.unbind()) starts.push_back(row.data_ptr<float>());
  multiply(make_ready({starts.data(), left.size(0)}, matrix, scratch.data_ptr<float>()), matrix, 0, matrix.panels(),
           {result.data_ptr<float>(), result.size(1)});
  return result;
}

TEST_P(Kernels, PairsRoundAboutAsMuchAsPlainProducts) {
  const Tensor right = at::randn({1536, 64}) * at::logspace(-6, 3, 64);
  const Tensor gaussian = at::randn({40, 1536}) * at::logspace(-8, 8, 40).unsqueeze(1);
  const Tensor outliers = gaussian * (1 + 300 * (at::arange(1536) % 500 == 7));
  for (const Tensor& left : {gaussian, gaussian.relu(), outliers}) {
    const Tensor exact = left.to(at::kDouble).mm(right.to(at::kDouble));
    const Tensor norms = left.to(at::kDouble).norm(2, {1}, true) * right.norm(2, {0}, true);
    const auto error = [&](bool paired) {
      return ((product_of(left, right, false, paired) - exact) / norms).norm().item<double>();
    };
    EXPECT_LT(error(true), 2 * error(false));
  }
}

TEST_P(Kernels, ARowTooLargeToPairChangesNoOther) {
  const Tensor left = at::randn({9, 200});
  const Tensor right = at::randn({200, 64});
  const Tensor paired = product_of(left, right, true, true);
  left[8][4] = 1000;
  const Tensor found = product_of(left, right, true, true);
  EXPECT_TRUE(found.narrow(0, 0, 8).equal(paired.narrow(0, 0, 8)));
  EXPECT_TRUE(found[8].allclose(left.mm(right)[8], 0, 0.5));
}

// With a filter for each channel, the products between the transforms are one multiplication.
TEST_P(Kernels, WinogradTransforms) {
  sweep([](Block block, int64_t at) {
    const int64_t channels = block.length;
    const int64_t padded = round_up(channels, current_target().lanes);
    for (const Scheme scheme : {Scheme::kFive, Scheme::kFour, Scheme::kTwo, Scheme::kUpsampled}) {
      const TileSides sides = sides_of(scheme);
      const int64_t positions = int64_t{sides.products} * sides.products;
      const int64_t height = sides.output - at % 2;
      const int64_t width = block.rows;
      const int64_t count = divide_up(width, sides.output);
      const Fenced x({sides.input, ((count - 1) * sides.step + sides.input) * channels}, at);
      InputTiles input{.rows = {}, .channels = channels, .count = count};
      for (int y = 0; y < sides.input; ++y) input.rows[y] = x.data() + y * x.from().stride;
      const Tensor tiles = at::empty({count, positions, padded});
      const Tiles between{tiles.data_ptr<float>(), positions * padded, padded};
      transform_input(scheme, input, between);
      const Tensor taps = at::randn({9, padded}) / 3;
      const Tensor filters = at::empty({positions, padded});
      transform_weights(scheme, taps.data_ptr<float>(), padded, filters.data_ptr<float>(), padded);
      tiles.mul_(filters);
      const Fenced bias({1, channels}, at / 2);
      const Fenced residual({height, width * channels}, at / 3);
      const Fenced y({height, width * channels}, at / 2 + 1);
      transform_output(scheme, between,
                       {y.data(), {bias.data(), residual.data(), 2}, y.to().stride, channels, height, width});

      Tensor map = x.exact().reshape({1, sides.input, -1, channels}).permute({0, 3, 1, 2});
      if (scheme == Scheme::kUpsampled)
        map = map.repeat_interleave(2, 2).repeat_interleave(2, 3).slice(2, 1, -1).slice(3, 1, -1);
      const Tensor weight = taps.narrow(1, 0, channels).t().reshape({channels, 1, 3, 3}).to(at::kDouble);
      const Tensor whole = at::conv2d(map, weight, bias.exact()[0], 1, at::IntArrayRef{0}, 1, channels)[0];
      const Tensor expected = whole.narrow(1, 0, height).narrow(2, 0, width).permute({1, 2, 0}).flatten(1);
      EXPECT_TRUE(y.holds_only(expected + 2 * residual.exact(), 3e-4)) << static_cast<int>(scheme);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Targets, Kernels, EveryTarget::targets(), EveryTarget::name);

}  // namespace
}  // namespace ddim::cpu
