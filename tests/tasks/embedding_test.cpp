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

}  // namespace
}  // namespace ddim
