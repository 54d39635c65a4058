#include <random>

#include "backends/cuda/driver.h"
#include "backends/cuda/on_device.h"
#include "backends/cuda/tiled_convolution.h"
#include "ddim/base/network.h"
#include "graph/interpreter.h"

namespace ddim::cuda {
namespace {

using at::Tensor;
using graph::Sweep;

// A convolution with all that it can take over, each part drawn at random.
class CudaTiles : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!driver_for(test_device().type())->describe(test_device()).convolves_tiles) GTEST_SKIP() << "it needs sm_90";
  }

  int64_t among(const Shape& choices) { return choices[random_() % choices.size()]; }

  // Some of the channels of a wider map, of which the others are NaN.
  Tensor map(int64_t height, int64_t width, int64_t channels) {
    const int64_t before = among({0, 8});
    const Tensor all = at::full({images_, height, width, before + round_up(channels, 2)}, NAN);
    all.narrow(3, before, channels).normal_();
    return all.to(test_device(), type_).narrow(3, before, channels);
  }

  static Tensor planes(const Tensor& map) { return map.cpu().to(at::kFloat).permute({0, 3, 1, 2}); }

  graph::Convolve convolution() {
    const std::array sweeps{
        Sweep{3, 1, 1, 1, 1}, Sweep{3, 1, 1, 1, 1}, Sweep{3, 1, 1, 1, 1}, Sweep{}, Sweep{3, 2, 1, 0, 1},
        Sweep{3, 2, 1, 1, 1}, Sweep{4, 2, 1, 1, 1}, Sweep{2, 2},          Sweep{2}};
    const Sweep down = sweeps.at(random_() % sweeps.size());
    graph::Convolve convolve{.window = {down, among({0, 0, 0, 1}) == 1 ? sweeps.at(random_() % sweeps.size()) : down}};
    convolve.upsample = convolve.window == graph::Window{sweeps[0], sweeps[0]} && among({0, 0, 1}) == 1;
    convolve.shortcut_parts = convolve.upsample ? 0 : among({0, 0, 1, 2});
    convolve.residual_gain = 0.5;
    return convolve;
  }

  void check(graph::Convolve convolve, int64_t height, int64_t width, std::optional<TileShape> tile) {
    const auto length = [&](int64_t input, const Sweep& sweep) {
      return convolve.upsample ? 2 * input
                               : (input + sweep.pad_before + sweep.pad_after - sweep.taps) / sweep.stride + 1;
    };
    const int64_t outputs = tile && tile->sharing == 2 ? among({72, 128, 256}) : among({1, 3, 32, 64, 136});
    const Shape shape{1, outputs, length(height, convolve.window[0]), length(width, convolve.window[1])};
    std::vector<Tensor> maps;
    Shape channels;
    const auto add_maps = [&](size_t count, int64_t rows, int64_t columns) {
      int64_t joined = 0;
      for (size_t i = 0; i < count; ++i)
        joined += channels.emplace_back(maps.emplace_back(map(rows, columns, among({8, 32, 40, 136}))).size(3));
      return joined;
    };
    const int64_t inputs =
        add_maps(TiledConvolution::can_run(convolve, 2, {height, width}) ? among({1, 2}) : 1, height, width);
    convolve.weight =
        at::randn({outputs, inputs, convolve.window[0].taps, convolve.window[1].taps}) / std::sqrt(inputs);
    if (const int64_t beside = add_maps(convolve.shortcut_parts, shape[2], shape[3]))
      convolve.shortcut = at::randn({outputs, beside, 1, 1}) / std::sqrt(beside);
    Tensor scales;
    if (among({0, 1, 1}) == 1) {
      scales = at::randn({2, images_, inputs});
      convolve.prepare.activation = {static_cast<graph::Activation::Kind>(among({0, 1}) == 1 ? 1 : random_() % 9),
                                     0.3F};
    }
    const Ending ending{among({0, 1, 1}) == 1 ? at::randn({images_, outputs}).to(test_device()) : Tensor(),
                        among({0, 1}) == 1 ? map(shape[2], shape[3], outputs) : Tensor(), convolve.residual_gain,
                        convolve.upsample, true};
    SCOPED_TRACE(testing::Message() << at::IntArrayRef(channels) << " to " << at::IntArrayRef(shape) << ", taps "
                                    << convolve.weight.sizes() << ", stride " << convolve.window[0].stride
                                    << ", upsample " << convolve.upsample << ", scaled " << scales.defined());

    const Tensor found = map(shape[2], shape[3], outputs).fill_(NAN);
    const Tensor moments = TiledConvolution(convolve, channels, test_device(), type_)(
                               maps, scales.defined() ? scales.to(test_device()) : Tensor(), ending, found, tile)
                               .cpu();

    std::vector<Tensor> batches{scales.defined() ? scales[0] : Tensor(), scales.defined() ? scales[1] : Tensor(),
                                ending.bias.defined() ? ending.bias.cpu() : Tensor(),
                                ending.residual.defined() ? planes(ending.residual) : Tensor()};
    std::ranges::transform(maps, std::back_inserter(batches), planes);
    const Tensor results = planes(found);
    for (int64_t image = 0; image < images_; ++image) {
      std::vector<Tensor> own = batches;
      for (Tensor& batch : own) batch = batch.defined() ? batch.narrow(0, image, 1) : batch;
      compare(results[image], moments[image], graph::evaluate({convolve, {}, shape}, own)[0]);
      if (HasFailure()) return;
    }
  }

  void compare(const Tensor& found, const Tensor& moments, const Tensor& expected) const {
    const double tolerance = (type_ == at::kBFloat16 ? 2e-2 : 3e-3) * expected.abs().max().item<double>();
    EXPECT_LT((found - expected).abs().max().item<double>(), tolerance);
    const Tensor pixels = expected.flatten(1);
    const Tensor counts = moments.select(2, 0);
    const Tensor means = moments.select(2, 1);
    const Tensor mean = (counts * means).sum(0) / pixels.size(1);
    const Tensor variance = (moments.select(2, 2) + counts * (means - mean).square()).sum(0) / pixels.size(1);
    EXPECT_TRUE(counts.sum(0).eq(pixels.size(1)).all().item<bool>());
    EXPECT_TRUE(mean.allclose(pixels.mean(1), 0, tolerance));
    EXPECT_TRUE(variance.clamp_min(0).sqrt().allclose(pixels.std(1, /*unbiased=*/false), 0, tolerance));
  }

  std::mt19937 random_{5};
  at::ScalarType type_ = at::kHalf;
  int64_t images_ = 1;
};

TEST_F(CudaTiles, AgreeWithATenInEveryShapeOfTile) {
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16, at::kFloat}) {
    for (const int lines : kTileLines) {
      for (const auto& [images, sharing] : {std::pair{1, 1}, {1, 2}, {2, 1}, {2, 2}, {4, 1}, {4, 2}}) {
        type_ = type;
        images_ = among({1, 3, 6});
        SCOPED_TRACE(testing::Message() << type << ", tile " << lines << " " << images << " " << sharing);
        check(convolution(), among({2, 7, 16, 35}), among({4, 7, 8, 19}), TileShape{lines, images, sharing});
      }
    }
  }
}

// Each multiprocessor takes several tiles, so every ring of shared memory goes round.
TEST_F(CudaTiles, AgreeWithATenOnManyTiles) {
  images_ = is_simulated() ? 2 : 45;
  for (const TileShape tile : {TileShape{32, 1, 2}, {28, 2, 1}, {16, 4, 2}, {8, 1, 1}}) {
    type_ = tile.lines == 16 ? at::kFloat : at::kHalf;
    constexpr Sweep kSame{.taps = 3, .pad_before = 1, .pad_after = 1};
    check({.window = {kSame, kSame}, .shortcut_parts = 1}, 36, 44, tile);
  }
}

}  // namespace
}  // namespace ddim::cuda
