#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include "ddim/ddim.h"

namespace ddim {
namespace {

TEST(Embedding, ASamplerOutlivesACancelledRunAndLeavesTheProgramItsThreads) {
  at::set_num_threads(3);
  Model model = load_model("mnist");
  const Images images = choose_images(model.training, {.count = 3});
  const Sampler sampler(std::move(model), images, {.threads = 2});
  const Plan plan = make_solver(sampler.training(), {.steps = 3}).plan;
  const at::Tensor first = sampler.sample(plan, images);

  struct Cancelled {};
  EXPECT_THROW(sampler.sample(plan, images, [](double) { throw Cancelled{}; }), Cancelled);
  std::vector<double> shares;
  EXPECT_TRUE(sampler.sample(plan, images, [&](double share) { shares.push_back(share); }).equal(first));
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_EQ(shares.back(), 1);
  EXPECT_EQ(at::get_num_threads(), 3);
  EXPECT_THROW(sampler.sample(plan, {.classes = {1}}), UsageError);
}

TEST(Embedding, RowsAndGuidanceAreObeyedOrRefused) {
  const Sampler sampler(load_model("mnist"), {});
  const Plan plan = make_solver(sampler.training(), {.steps = 1}).plan;
  EXPECT_THROW(sampler.sample(plan, {.count = 1, .guidance = 2}), UsageError);
  EXPECT_THROW(sampler.sample(plan, {.count = 3, .noise = rows_of(at::zeros({2, 1, 28, 28}))}), UsageError);
  EXPECT_THROW(sampler.sample(plan, {.count = 2, .noise = rows_of(at::zeros({2, 1, 28, 1}))}), UsageError);
  EXPECT_THROW(sampler.sample(plan, {.count = 1, .edit = {.mask = at::ones({1, 28, 28}, at::kBool)}}), UsageError);

  const Network adds_condition = [](const std::vector<at::Tensor>& inputs) { return inputs[0] * 0 + inputs[2]; };
  const Training training{.shape = {1}, .train_steps = 10, .prediction = Prediction::kX0};
  Images images{.first = 1, .count = 2, .conditions = {at::arange(3.0).view({3, 1})}};
  const Sampler conditioned({{}, training, {adds_condition, [&] { return Network(adds_condition); }, 3, 3}}, images);
  const Plan step = make_solver(training, {.steps = 1, .clip = Clip::kNone}).plan;
  EXPECT_TRUE(conditioned.sample(step, images).equal(images.conditions[0].slice(0, 1)));
  images.count = 3;
  EXPECT_THROW(conditioned.sample(step, images), UsageError);
}

}  // namespace
}  // namespace ddim
