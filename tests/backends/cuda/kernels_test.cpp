#include <random>

#include "backends/cuda/convolution.h"
#include "backends/cuda/on_device.h"
#include "ddim/base/network.h"
#include "graph/interpreter.h"

#ifdef DDIM_HAS_SIMULATED_DEVICE
#include "backends/cuda/simulated/driver.h"
#endif

namespace ddim::cuda {
namespace {

using at::Tensor;

class CudaKernels : public OnDevice {
 protected:
#ifdef DDIM_HAS_SIMULATED_DEVICE
  CudaKernels() { simulated::use_real_threads(true); }
  ~CudaKernels() override { simulated::use_real_threads(false); }
#endif

  int64_t among(const Shape& choices) { return choices[random_() % choices.size()]; }

  // Runs trials in each kind of storage, on maps of odd sizes.
  void for_each_trial(const std::function<void()>& check) {
    for (int trial = 0; trial < 24; ++trial) {
      type_ = std::array{at::kFloat, at::kHalf, at::kBFloat16}[trial % 3];
      wide_ = trial % 2 == 0;
      images_ = among({1, 2});
      height_ = among({1, 3, 5, 9});
      width_ = among({2, 4, 7});
      SCOPED_TRACE(testing::Message() << type_ << " " << images_ << "x" << height_ << "x" << width_ << " " << wide_);
      check();
    }
  }

  int64_t channels() { return wide_ ? among({8, 24, 40, 264}) : among({1, 3, 13, 37}); }

  // Some of the channels of a wider map, of which the others are NaN.
  Tensor map(int64_t count, double mean = 0) {
    const int64_t before = among({0, 1}) * (wide_ ? 8 : 3);
    const Tensor all = at::full({images_, height_, width_, before + count}, NAN);
    all.narrow(3, before, count).normal_(mean);
    return all.to(test_device(), type_).narrow(3, before, count);
  }

  // For each image, or one row for all.
  Tensor channel_values(int64_t count) {
    return at::randn({among({1, images_}), count}).to(test_device()).expand({images_, count});
  }

  static Tensor exact(const Tensor& tensor) { return tensor.cpu().to(at::kDouble); }

  // Value by value, to the rounding of the storage.
  testing::AssertionResult is_near(const Tensor& found, const Tensor& expected, double slack = 1e-5) const {
    const double rounding = type_ == at::kFloat ? 1e-6 : type_ == at::kHalf ? 5e-4 : 4e-3;
    if (found.sizes() == expected.sizes() && exact(found).allclose(expected, rounding + slack, slack))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << found.sizes() << " differs by "
                                       << (exact(found) - expected).abs().max().item<double>();
  }

  std::mt19937 random_{3};
  at::ScalarType type_ = at::kFloat;
  bool wide_ = false;
  int64_t images_ = 1;
  int64_t height_ = 1;
  int64_t width_ = 1;
};

TEST_F(CudaKernels, FinishAddsBiasAndResidualAndTakesTheMoments) {
  for_each_trial([&] {
    const int64_t count = channels();
    const Tensor from = map(count + among({0, 8}), 20);
    const Ending ending{channel_values(count), map(count), 0.5, false, true};
    const Tensor expected = exact(from).narrow(3, 0, count) + exact(ending.bias).view({images_, 1, 1, count}) +
                            0.5 * exact(ending.residual);
    const Tensor to = from.size(3) == count ? from : map(count);
    const Tensor moments = finish(from, ending, to);
    EXPECT_TRUE(is_near(to, expected));

    const Tensor pixels = exact(to).flatten(1, 2);
    for (int64_t slice = 0, slices = moments.size(1); slice < slices; ++slice) {
      const Tensor own = pixels.slice(1, slice * pixels.size(1) / slices, (slice + 1) * pixels.size(1) / slices);
      const Tensor wanted =
          at::stack({at::ones_like(own).sum(1), own.mean(1), (own - own.mean(1, true)).square().sum(1)}, 2);
      EXPECT_TRUE(exact(moments).select(1, slice).allclose(wanted, 1e-5, 1e-4));
    }
    EXPECT_TRUE(moments_of(to).cpu().allclose(moments.cpu(), 1e-5, 1e-4));
  });
}

TEST_F(CudaKernels, PrepareJoinsNormalisesActivatesAndPads) {
  int trial = 0;
  for_each_trial([&] {
    Reading reading{.parts = {}, .activation = {static_cast<graph::Activation::Kind>(trial % 9), 0.3F}};
    int64_t count = 0;
    for (int64_t part = among({1, 2, 4}); part > 0; --part)
      count += reading.parts.emplace_back(map(channels(), 3)).size(3);
    reading.norm = {.over = static_cast<graph::Norm::Over>(trial++ / 6 % 3),
                    .groups = std::gcd(count, among({1, 2, 8})),
                    .centred = among({0, 1}) == 1,
                    .eps = 0.01F,
                    .floor = static_cast<float>(among({0, 2}))};
    for (const Tensor& part : reading.parts) reading.moments.push_back(moments_of(part));
    if (among({0, 1, 1}) == 1) reading.scale = channel_values(count);
    if (among({0, 1, 1}) == 1) reading.shift = channel_values(count);
    const graph::Window padding{graph::Sweep{.pad_before = among({0, 1}), .pad_after = among({0, 2})},
                                graph::Sweep{.pad_before = among({0, 2}), .pad_after = among({0, 1})}};
    const int64_t further = among({0, 8});
    const Tensor found = prepare(reading, count + further, padding);

    for (int64_t image = 0; image < images_; ++image) {
      std::vector<Tensor> inputs(graph::kFirstPart);
      if (reading.scale.defined()) inputs[graph::kScale] = exact(reading.scale[image]);
      if (reading.shift.defined()) inputs[graph::kShift] = exact(reading.shift[image]);
      for (const Tensor& part : reading.parts) inputs.push_back(exact(part[image]).permute({2, 0, 1}).unsqueeze(0));
      const graph::Node node{graph::Prepare{reading.norm, reading.activation}, {}, {1, count, height_, width_}};
      const Tensor expected = at::constant_pad_nd(
          graph::evaluate(node, inputs)[0].permute({1, 2, 0}),
          {0, further, padding[1].pad_before, padding[1].pad_after, padding[0].pad_before, padding[0].pad_after});
      EXPECT_TRUE(is_near(found[image], expected, 3e-5)) << trial;
    }
  });
}

TEST_F(CudaKernels, AnUpsampleFoldsIntoItsConvolution) {
  for_each_trial([&] {
    const int64_t inputs = among({3, 8});
    const int64_t outputs = channels();
    // Whole numbers, on which no precision rounds.
    const Tensor weight = at::randint(-2, 3, {outputs, inputs, 3, 3}, at::kFloat);
    const Tensor x = at::randint(-2, 3, {images_, height_, width_, inputs}, at::kFloat);
    constexpr graph::Sweep kSame{.taps = 3, .pad_before = 1, .pad_after = 1};
    const Convolution convolution({.upsample = true, .window = {kSame, kSame}, .weight = weight}, test_device(), type_);
    const Tensor found = at::empty({images_, 2 * height_, 2 * width_, outputs}, at::dtype(type_).device(test_device()));
    finish(convolution(prepare({{x.to(test_device(), type_)}}, convolution.input_channels())), {.upsampled = true},
           found);
    const Tensor doubled = at::upsample_nearest2d(x.permute({0, 3, 1, 2}), {2 * height_, 2 * width_});
    EXPECT_TRUE(is_near(found, exact(at::conv2d(doubled, weight, {}, 1, 1).permute({0, 2, 3, 1})), 1e-3));
  });
}

}  // namespace
}  // namespace ddim::cuda
