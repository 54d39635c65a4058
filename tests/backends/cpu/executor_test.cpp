#include "backends/cpu/executor.h"

#include <random>

#include "backends/cpu/every_target.h"
#include "backends/fusions/fusions.h"
#include "graph/cases.h"
#include "graph/passes/passes.h"
#include "graph/random_network.h"

namespace ddim::cpu {
namespace {

using at::Tensor;

Network open_executor(const std::shared_ptr<const Program>& program, int threads) {
  const auto executor = std::make_shared<Executor>(*program);
  return [program, executor, network = executor->bind({}, threads)](const auto& inputs) { return network(inputs); };
}

class Programs : public EveryTarget {
 protected:
  static std::shared_ptr<const Program> compiled(const Case& example, bool fast = false) {
    graph::Graph graph = example.captured();
    graph::simplify(graph);
    graph::fuse_convolutions(graph);
    return compile(std::move(graph), {.fast = fast, .threads = 2});
  }

  // Checks the answer against ATen's, and that neither the batch nor the team changes a bit of it.
  static void check(const Case& example, bool fast, double tolerance) {
    SCOPED_TRACE(example.name);
    const auto program = compiled(example, fast);
    const std::vector<Tensor> inputs = example.inputs(3);
    const Tensor answer = open_executor(program, 1)(inputs);
    const Tensor expected = example.network()(inputs);
    for (int64_t i = 0; i < 3; ++i) EXPECT_LT(relative_error(answer[i], expected[i]), tolerance) << i;
    // What a warm executor has kept must serve only the inputs that it was made for.
    Executor warm(*program);
    warm.bind({}, 3)(example.inputs(2));
    EXPECT_TRUE(warm.bind({inputs.begin() + 2, inputs.end()}, 2)({inputs[0], inputs[1]}).equal(answer));
    std::vector<Tensor> last = inputs;
    for (Tensor& input : last) input = input.narrow(0, 2, 1);
    EXPECT_TRUE(open_executor(program, 5)(last).equal(answer.narrow(0, 2, 1)));
    if (example.fully_native) {
      EXPECT_EQ(std::ranges::all_of(program->by_image.tasks, &Task::native), *example.fully_native);
    }
  }
};

Case random_convolution(std::mt19937& random) {
  const auto among = [&](std::vector<int64_t> choices) { return choices[random() % choices.size()]; };
  const auto pair = [&](const std::vector<int64_t>& choices) { return Shape{among(choices), among(choices)}; };
  const Shape channels = pair({1, 3, 8, 17, 32, 45, 70});
  const bool plain = random() % 2 == 0;
  const bool transposed = random() % 4 == 0;
  const bool upsampled = random() % 4 == 0;
  const Shape taps = plain ? Shape{3, 3} : pair({1, 2, 3, 4, 5});
  const Shape stride = plain ? Shape{1, 1} : pair({1, 1, 2, 3});
  const Shape dilation = plain ? Shape{1, 1} : pair({1, 1, 2});
  const Shape padding = plain && upsampled ? Shape{1, 1} : pair({0, 1, 1, 2});
  Shape shape{channels[0], among({1, 2, 4, 7, 14, 16}), among({1, 3, 4, 9, 29})};
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t span = (taps[axis] - 1) * dilation[axis] + 1;
    shape[axis + 1] = std::max(shape[axis + 1], transposed ? 2 * padding[axis] + 1 : span - 2 * padding[axis]);
  }
  const Tensor weight = weights({channels[1], channels[0], taps[0], taps[1]});
  const Tensor bias = at::randn({channels[1]});
  const Shape extra = transposed ? Shape{stride[0] - 1, 0} : Shape{0, 0};
  return {
      c10::str(at::IntArrayRef(shape), weight.sizes(), stride, " ", dilation, " ", padding, " ", transposed, upsampled),
      shape, [=](const Tensor& x, const Tensor&) {
        const Tensor input = upsampled ? at::upsample_nearest2d(x, {2 * shape[1], 2 * shape[2]}) : x;
        return at::convolution(input, transposed ? weight.transpose(0, 1) : weight, bias, stride, padding, dilation,
                               transposed, extra, 1);
      }};
}

TEST_P(Programs, AgreesWithATenOnEverySpelling) {
  for (const Case& example : spelling_cases()) check(example, false, 2e-5);
}

TEST_P(Programs, AgreesWithATenOnRandomConvolutions) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 150; ++trial) {
    const Case example = random_convolution(random);
    check(example, false, 5e-6);
    check(example, true, 5e-3);
  }
}

TEST_P(Programs, AgreesWithATenOnRandomNetworks) {
  const char* asked = std::getenv("DDIM_RANDOM_NETWORKS");
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 20); ++seed)
    check(random_network(seed), false, 1e-4);
}

TEST_P(Programs, AgreesWithATenWhereWeightsOutgrowTheCache) {
  const Tensor weight = weights({136, 136, 3, 3});
  const Case example{"wide", {136, 30, 34}, [=](const Tensor& x, const Tensor&) {
                       return at::conv2d(x + at::conv2d(at::silu(at::group_norm(x, 4)), weight, {}, 1, 1), weight, {},
                                         2, 1);
                     }};
  check(example, false, 5e-6);
  check(example, true, 5e-3);
}

// Rows parallel to the weights reach the bound of Cauchy-Schwarz, and a lone weight reaches that of int16.
TEST_P(Programs, Int16SumsDoNotOverflowAtTheirBounds) {
  for (const Tensor& weight : {at::ones({32, 4096, 1, 1}), at::eye(32, 4096).view({32, 4096, 1, 1})}) {
    const Case example{"bound", {4096, 2, 2}, [=](const Tensor& x, const Tensor&) { return at::conv2d(x, weight); }};
    const Network network = open_executor(compiled(example, true), 1);
    for (const double size : {1e-8, -1.0, 1e12}) {
      const std::vector<Tensor> inputs{weight[0].expand({1, -1, 2, 2}) * size, at::zeros({1})};
      EXPECT_LT(relative_error(network(inputs).to(at::kDouble), example.network()(inputs).to(at::kDouble)), 2e-3)
          << size;
    }
  }
}

TEST_P(Programs, NeverHidesAValueThatIsNotFinite) {
  std::vector<Case> cases = spelling_cases();
  const Tensor weight = weights({32, 32, 3, 3});
  cases.push_back({"int16", {32, 8, 8}, [=](const Tensor& x, const Tensor&) { return at::conv2d(x, weight); }});
  cases.push_back(
      {"int16, strided", {32, 8, 8}, [=](const Tensor& x, const Tensor&) { return at::conv2d(x, weight, {}, 2); }});
  for (const Case& example : cases) {
    const Network network = open_executor(compiled(example, true), 1);
    for (const float bad : {NAN, INFINITY}) {
      const std::vector<Tensor> inputs = example.inputs(1);
      inputs[0].view(-1)[inputs[0].numel() / 2 + 1] = bad;
      const Tensor hidden = network(inputs).isfinite() & example.network()(inputs).isnan();
      EXPECT_FALSE(hidden.any().item<bool>()) << example.name << " " << bad;
    }
  }
}

TEST_P(Programs, NeverHidesAWeightThatIsNotFinite) {
  const Tensor weight = weights({32, 32, 3, 3});
  weight[5][7][1][1] = NAN;
  const Case example{"", {32, 8, 8}, [=](const Tensor& x, const Tensor&) { return at::conv2d(x, weight); }};
  for (const bool fast : {false, true}) {
    EXPECT_TRUE(open_executor(compiled(example, fast), 1)(example.inputs(1)).select(1, 5).isnan().all().item<bool>());
  }
}

#if HWY_IS_ASAN
TEST_P(Programs, AWritePastAValueIsSeenByTheSanitizer) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Case example{"", {3, 2, 2}, [](const Tensor& x, const Tensor&) { return x.relu(); }};
  const auto program = compiled(example);
  const Array result = program->by_image.outputs[0].array();
  const_cast<Layer&>(program->by_image.tasks[0].run) = [&](const Turn& turn) { result.in(turn.frames[0])[12] = 0; };
  EXPECT_DEATH(open_executor(program, 1)(example.inputs(1)), "use-after-poison");
}
#endif

INSTANTIATE_TEST_SUITE_P(Targets, Programs, EveryTarget::targets(), EveryTarget::name);

}  // namespace
}  // namespace ddim::cpu
