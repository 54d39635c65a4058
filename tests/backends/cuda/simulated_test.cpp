#include <thread>

#include "backends/cuda/driver.h"
#include "backends/cuda/on_device.h"
#include "backends/cuda/simulated/memory.h"
#include "ddim/ddim.h"
#include "graph/cases.h"

// What only the simulated device can show.
namespace ddim {
namespace {

using at::Tensor;
using simulated::count_of;
using simulated::Event;

Model model_of(const Network& network, int inputs = 2) {
  return {{network, [network] { return Network(network); }, inputs, inputs},
          Training({.train_steps = 100}, {.prediction = Prediction::kX0}, {.shape = {8, 4, 4}})};
}

Plan steps(const Sampler& sampler, int count, double eta = 0) {
  return make_solver(sampler.training(), {.steps = count, .eta = eta}, sampler.traits()).plan;
}

TEST(SimulatedDevice, HasTheRulesOfAGpu) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const c10::InferenceMode inference;
  const Tensor there = at::ones({4}).to(test_device());
  EXPECT_DEATH(std::exit(static_cast<int>(*there.data_ptr<float>()) - 1), "");
  EXPECT_THROW(there + at::ones({4}), c10::Error);
  EXPECT_THROW(there + there.to("sim:1"), c10::Error);
  EXPECT_THROW(at::empty({simulated::memory_limit()}, there.options()), c10::OutOfMemoryError);
  const int64_t waits = count_of(Event::kWait);
  const Tensor sum = (there * 2).sum();
  EXPECT_EQ(count_of(Event::kWait), waits);
  EXPECT_EQ(sum.item<float>(), 8);
  EXPECT_EQ(count_of(Event::kWait), waits + 1);
  EXPECT_THROW(simulated::record([&] { sum.item<float>(); }), c10::Error);
}

TEST(DeviceSampler, WaitsOnlyAfterTheLastStepAndReplaysOnceAStep) {
  for (const EngineKind kind : {EngineKind::kNative, EngineKind::kLibTorch}) {
    const Images images{.count = 2, .classes = {3}, .guidance = 2};
    const Sampler sampler(load_model("fashion"), images, {.kind = kind});
    ASSERT_EQ(sampler.engine().kind, kind);
    sampler.sample(steps(sampler, 1), images);
    const int64_t waits = count_of(Event::kWait);
    const int64_t replays = count_of(Event::kReplay);
    int64_t waits_at_last_step = -1;
    sampler.sample(steps(sampler, 5, 1), images, [&](double) { waits_at_last_step = count_of(Event::kWait); });
    EXPECT_EQ(waits_at_last_step, waits);
    // For the check that values are finite, and for the samples.
    EXPECT_EQ(count_of(Event::kWait), waits + 2);
    EXPECT_EQ(count_of(Event::kReplay), replays + (kind == EngineKind::kNative ? 5 : 0));
  }
}

TEST(DeviceSampler, NamesTheStepAtWhichValuesStoppedBeingFinite) {
  const Sampler sampler(model_of([](const auto& in) { return in[0] / (in[1] - 39).view({-1, 1, 1, 1}); }), {});
  try {
    sampler.sample(steps(sampler, 5), {});
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("step 4 of 5 (timestep 39)"), std::string::npos) << error.what();
  }
}

TEST(DeviceSampler, RunsAModelThatOverflowsAgainInBfloat16) {
  const Tensor weight = weights({8, 8, 1, 1});
  // The check at start meets the first of these timesteps, and only sampling the second.
  for (const int timestep : {99, 39}) {
    const Network network = [=](const std::vector<Tensor>& in) {
      const Tensor gain = (1 + 1e6 * in[1].eq(timestep).to(at::kFloat)).view({-1, 1, 1, 1});
      const Tensor there = weight.to(in[0].device());
      return at::group_norm(at::conv2d(in[0] * gain, there), 2);
    };
    std::string notices;
    const Sampler sampler(model_of(network), {}, {.precision = Precision::kFast, .batch = 4},
                          [&](std::string_view notice) { notices += notice; });
    EXPECT_EQ(notices.empty(), timestep == 39);
    std::vector<double> shares;
    const Tensor found = sampler.sample(steps(sampler, 5), {}, [&](double share) { shares.push_back(share); });
    EXPECT_EQ(notices, "the model overflows in float16, so it runs in bfloat16, which has fewer digits");
    EXPECT_TRUE(std::ranges::is_sorted(shares) && shares.back() == 1);
    const Sampler exact(model_of(network), {}, {.device = "cpu"});
    EXPECT_LT(relative_error(found, exact.sample(steps(exact, 5), {})), 5e-2);
  }
}

TEST(DeviceSampler, SaysSoIfAModelCannotBeRecorded) {
  const Tensor table = at::rand({100});
  const Model model = model_of([=](const auto& in) { return in[0] * table.to(in[0].device()).narrow(0, in[1][0], 1); });
  std::string notices;
  const Sampler sampler(model, {}, {}, [&](std::string_view notice) { notices += notice; });
  const Sampler exact(model, {}, {.device = "cpu"});
  EXPECT_LT(relative_error(sampler.sample(steps(exact, 3), {}), exact.sample(steps(exact, 3), {})), 1e-5);
  EXPECT_EQ(sampler.engine().kind, EngineKind::kNative);
  EXPECT_EQ(notices,
            "an operator of the model reads a value on the host, so each call waits for the GPU and is slower");
}

// It replays nothing, launches a kernel wrongly, or cannot record.
class FaultyDriver final : public cuda::Driver {
 public:
  enum Fault { kStaleReplay, kWrongKernel, kFailedRecording };
  explicit FaultyDriver(Fault fault) : fault_(fault) { cuda::register_driver(simulated::kType, *this); }
  ~FaultyDriver() override { cuda::register_driver(simulated::kType, sound_); }

  cuda::DeviceFacts describe(at::Device device) const override { return sound_.describe(device); }

  void launch(const cuda::Launch& given) const override {
    cuda::Launch launch = given;
    auto* job = std::get_if<cuda::Prepare>(&launch.arguments);
    if (job != nullptr && fault_ == kWrongKernel) job->activation = {};
    sound_.launch(launch);
  }

  cuda::Replay record(const std::function<void()>& work) const override {
    TORCH_CHECK(fault_ != kFailedRecording, "the capture failed");
    if (fault_ != kStaleReplay) return sound_.record(work);
    work();
    return [] {};
  }

 private:
  const cuda::Driver& sound_ = *cuda::driver_for(simulated::kType);
  Fault fault_;
};

TEST(DeviceSampler, UsesLibTorchThereIfTheRecordedProgramDiffersOrFails) {
  const Images images{.count = 2};
  const Sampler exact(load_model("mnist"), images, {.device = "cpu"});
  for (const auto& [fault, reason] : {std::pair{FaultyDriver::kStaleReplay, "differs from LibTorch's answer"},
                                      {FaultyDriver::kWrongKernel, "differs from LibTorch's answer"},
                                      {FaultyDriver::kFailedRecording, "the capture failed"}}) {
    const FaultyDriver driver(fault);
    std::string notices;
    const Sampler sampler(load_model("mnist"), images, {}, [&](std::string_view notice) { notices += notice; });
    EXPECT_NE(notices.find(reason), std::string::npos) << notices;
    EXPECT_EQ(sampler.engine().kind, EngineKind::kLibTorch);
    EXPECT_EQ(sampler.device(), test_device());
    EXPECT_LT(relative_error(sampler.sample(steps(exact, 2), images), exact.sample(steps(exact, 2), images)), 1e-4);
  }
}

TEST(DeviceSampler, ServesSeveralCallersEachWithTheirOwnConditions) {
  const Model model = model_of([](const auto& in) { return in[0] + in[2].exp().view({-1, 8, 1, 1}); }, 3);
  const Sampler sampler(model, {.conditions = {at::zeros({1, 8})}}, {.threads = 3, .batch = 34});
  const Sampler exact(model, {.conditions = {at::zeros({1, 8})}}, {.device = "cpu"});
  ASSERT_EQ(sampler.engine().kind, EngineKind::kNative);
  std::vector<std::jthread> callers;
  for (const int64_t count : {67, 100, 5}) {
    callers.emplace_back([&, images = Images{.count = count, .conditions = {at::randn({count, 8})}}] {
      EXPECT_LT(relative_error(sampler.sample(steps(exact, 3, 1), images), exact.sample(steps(exact, 3, 1), images)),
                1e-5);
    });
  }
}

}  // namespace
}  // namespace ddim
