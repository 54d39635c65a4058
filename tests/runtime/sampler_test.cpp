#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <gtest/gtest.h>
#include <torch/library.h>

#include <future>

#include "ddim/ddim.h"

namespace ddim {
namespace {

using at::Tensor;

// An operator that counts the rows that it has been given.
std::array<std::atomic<int64_t>, 2> rows_seen;
enum Counter : int64_t { kConditions, kTimesteps };

TORCH_LIBRARY(ddim_test, library) {
  library.def("counted", [](const Tensor& rows, int64_t counter) {
    rows_seen[counter] += rows.size(0);
    return rows.clone();
  });
}

Tensor counted(const Tensor& rows, Counter counter) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow("ddim_test::counted", "")
      .typed<Tensor(const Tensor&, int64_t)>()
      .call(rows, counter);
}

Module module_of(const Network& network, int inputs) {
  return {network, [network] { return Network(network); }, inputs, inputs};
}

// Its x0 is x + 100 * label + condition, and labels 0 to 2 exist.
Model adding_model(std::optional<int64_t> null_class = {}) {
  const Network network = [](const std::vector<Tensor>& inputs) {
    return inputs[0] + counted(inputs[1], kTimesteps).mul(0).unsqueeze(1) + 100 * inputs[2].unsqueeze(1) +
           counted(inputs[3], kConditions);
  };
  return {module_of(network, 4),
          Training({.train_steps = 10}, {.prediction = Prediction::kX0, .classes = 3, .null_class = null_class},
                   {.shape = {1}})};
}

Tensor column(std::initializer_list<float> values) { return at::tensor(at::ArrayRef(values)).unsqueeze(1); }

Plan steps(const Sampler& sampler, int count) {
  return make_solver(sampler.training(), {.steps = count}, sampler.traits()).plan;
}

std::string refusal_of(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Sampler, OutlivesACancelledRun) {
  const Images images{.count = 3};
  const Sampler sampler(load_model("mnist"), images, {.threads = 2});
  const Plan plan = steps(sampler, 3);
  const Tensor first = sampler.sample(plan, images);

  struct Cancelled {};
  EXPECT_THROW(sampler.sample(plan, images, [](double) { throw Cancelled{}; }), Cancelled);
  std::vector<double> shares;
  EXPECT_TRUE(sampler.sample(plan, images, [&](double share) { shares.push_back(share); }).equal(first));
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_EQ(shares.back(), 1);
}

TEST(Sampler, LeavesTheProgramItsThreadsEvenWhileItWorks) {
  at::set_num_threads(3);
  for (const EngineKind kind : {EngineKind::kNative, EngineKind::kLibTorch}) {
    const Sampler sampler(load_model("mnist"), {}, {.kind = kind, .threads = 2});
    sampler.sample(steps(sampler, 2), {.count = 3},
                   [](double) { EXPECT_EQ(std::async(std::launch::async, at::get_num_threads).get(), 3); });
    EXPECT_EQ(at::get_num_threads(), 3);
  }
}

TEST(Sampler, SeveralOfThemAndSeveralCallersOfOneWorkAtOnce) {
  const Images images{.count = 3, .classes = {1, 7}, .guidance = 2};
  const std::array samplers{Sampler(load_model("fashion"), images, {.threads = 2}),
                            Sampler(load_model("fashion"), images, {.threads = 3})};
  const Plan plan = steps(samplers[0], 2);
  const Tensor expected = samplers[0].sample(plan, images);
  std::array<std::jthread, 4> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      for (int first = 0; first < 3; ++first)
        EXPECT_TRUE(samplers[caller % 2].sample(plan, images.part(first, 3 - first)).equal(expected.slice(0, first)));
    });
  }
}

TEST(Sampler, RunsAConditionsEncoderOnceARequestAndKeepsItsTimesteps) {
  Images images{.count = 1, .classes = {0}, .conditions = {column({0})}};
  const Sampler sampler(adding_model(), images, {.threads = 1, .batch = 2});
  ASSERT_EQ(sampler.engine().kind, EngineKind::kNative);
  const auto rows_for = [&](const Images& request) {
    rows_seen[kConditions] = rows_seen[kTimesteps] = 0;
    sampler.sample(steps(sampler, 10), request);
    return std::pair(rows_seen[kConditions].load(), rows_seen[kTimesteps].load());
  };
  using Counts = std::pair<int64_t, int64_t>;
  images.conditions = {column({1})};
  EXPECT_EQ(rows_for(images).first, 1);
  images.conditions = {column({2})};
  EXPECT_EQ(rows_for(images), Counts(1, 0));
  images.count = 5;
  images.conditions = {column({3})};
  EXPECT_EQ(rows_for(images), Counts(1, 0));
  images.conditions = {column({4, 5, 6, 7, 8})};
  EXPECT_EQ(rows_for(images), Counts(5, 0));
  images.guidance = 2;
  images.negative.conditions = {column({9})};
  EXPECT_EQ(rows_for(images), Counts(6, 0));
}

TEST(Sampler, TakesRowsFromTheRequestsFirstImage) {
  const Tensor observation = column({10, 20});
  const Images images{
      .first = 7, .count = 2, .noise = column({1, 2}), .labels = at::tensor({2, 1}), .conditions = {observation}};
  for (const EngineKind kind : {EngineKind::kNative, EngineKind::kLibTorch}) {
    const Sampler sampler(adding_model(), images, {.kind = kind, .threads = 1});
    observation.copy_(column({10, 20}));
    EXPECT_TRUE(sampler.sample(steps(sampler, 1), images).equal(column({211, 122})));
    // A program may fill the same tensor again.
    observation.add_(10);
    EXPECT_TRUE(sampler.sample(steps(sampler, 1), images.part(1, 1)).equal(column({132})));
  }
}

TEST(Sampler, GuidesBetweenAnyTwoConditionings) {
  const auto guided = [](std::optional<int64_t> null_class, Conditioning negative) {
    const Images images{.count = 1,
                        .noise = column({0}),
                        .classes = {2},
                        .guidance = 2,
                        .conditions = {column({10})},
                        .negative = std::move(negative)};
    const Sampler sampler(adding_model(null_class), images);
    return sampler.sample(steps(sampler, 1), images).item<float>();
  };
  EXPECT_EQ(guided(3, {}), 2 * 210 - 310);
  EXPECT_EQ(guided(3, {.labels = at::tensor({1})}), 2 * 210 - 110);
  EXPECT_EQ(guided(3, {.conditions = {column({1})}}), 2 * 210 - 301);
  EXPECT_EQ(guided({}, {.conditions = {column({1})}}), 2 * 210 - 201);
  EXPECT_THROW(guided({}, {}), UsageError);
}

TEST(Sampler, ChecksTensorsAsItChecksFiles) {
  const Images sound{.count = 2, .classes = {0}, .conditions = {column({0})}};
  const Sampler sampler(adding_model(), sound);
  const std::vector<std::pair<std::string, std::function<void(Images&)>>> faults{
      {"`noise` has 1 rows", [](Images& images) { images.noise = column({0}); }},
      {"`noise` has shape 2x2", [](Images& images) { images.noise = at::zeros({2, 2}); }},
      {"`noise` holds whole numbers", [](Images& images) { images.noise = column({0, 0}).to(at::kInt); }},
      {"`noise` holds values that are not finite", [](Images& images) { images.noise = column({0, INFINITY}); }},
      {"of shape 2x3", [](Images& images) { images.noise = [](auto) { return at::zeros({2, 3}); }; }},
      {"no class 3", [](Images& images) { images.labels = at::tensor({0, 3}); }},
      {"no class -1", [](Images& images) { images.classes = {-1}; }},
      {"one whole number", [](Images& images) { images.labels = at::zeros({2}); }},
      {"condition 1 has 2 rows", [](Images& images) { images.conditions = {column({0, 0})}, images.count = 3; }},
      {"condition 1 holds values", [](Images& images) { images.conditions = {column({NAN})}; }},
      {"bare number", [](Images& images) { images.conditions = {at::zeros({})}; }},
      {"undefined", [](Images& images) { images.conditions = {Tensor()}; }},
      {"other kinds", [](Images& images) { images.conditions = {at::zeros({1, 2})}; }},
      {"other kinds", [](Images& images) { images.classes.clear(); }},
      {"same shape", [](Images& images) { images.negative.conditions = {at::zeros({1, 2})}; }},
      {"`null_class`", [](Images& images) { images.guidance = 2; }},
      {"needs originals", [](Images& images) { images.edit.mask = at::ones({1}, at::kBool); }},
      {"`count`", [](Images& images) { images.count = -1; }}};
  for (const auto& [reason, spoil] : faults) {
    Images images = sound;
    spoil(images);
    const std::string refusal = refusal_of([&] { sampler.sample(steps(sampler, 1), images); });
    EXPECT_NE(refusal.find(reason), std::string::npos) << reason << " is not in: " << refusal;
  }
}

TEST(Sampler, RunsEachPartOfAModel) {
  Images images{.count = 2, .classes = {0}, .conditions = {column({0})}};
  Model model = adding_model();
  EXPECT_THROW(Sampler(model, images).encode_text(at::tensor({1, 2}).unsqueeze(0)), UsageError);
  model.decoder = module_of([](const auto& inputs) { return at::cat({inputs[0], inputs[0].neg()}, 1); }, 1);
  EXPECT_THROW(Sampler(model, images).encode(at::zeros({1, 1})), UsageError);
  model.encoder = module_of([](const auto& inputs) { return inputs[0].sum(1, true); }, 1);
  model.text_encoder = module_of(
      [table = column({10, 20, 30})](const auto& inputs) { return at::embedding(table, inputs[0]).sum(1); }, 1);
  const Sampler sampler(model, images);
  images.noise = sampler.encode(at::tensor({1.0, 2.0, 3.0, 4.0}).view({2, 2}));
  images.conditions = {sampler.encode_text(at::tensor({0, 2, 2}).unsqueeze(0))};
  EXPECT_TRUE(sampler.sample(steps(sampler, 1), images).equal(column({73, -73, 77, -77}).view({2, 2})));
}

}  // namespace
}  // namespace ddim
