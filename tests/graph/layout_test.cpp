#include "graph/layout.h"

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include <random>

namespace ddim::graph {
namespace {

at::Tensor pick(const at::Tensor& flat, const Layout& layout) {
  return flat.as_strided(layout.sizes, layout.strides, layout.offset);
}

// A reshape, a permutation and a slice of `count` values.
Layout random_view(int64_t count, std::mt19937& random) {
  Shape sizes(1 + random() % 4, 1);
  for (int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) sizes[random() % sizes.size()] *= factor;
  }
  Shape order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  const Layout whole = Layout::contiguous(sizes).permuted(order);
  const auto start = static_cast<int64_t>(random() % whole.sizes[0]);
  return random() % 2 == 0 ? whole
                           : whole.narrowed(0, start, 1 + static_cast<int64_t>(random() % (whole.sizes[0] - start)));
}

TEST(Layout, ComposingPicksWhatOneViewAfterTheOtherPicks) {
  std::mt19937 random(1);
  const at::Tensor numbers = at::arange(360);
  int composed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Layout base = random_view(360, random);
    const Layout view = random_view(element_count(base.sizes), random);
    const std::optional<Layout> both = compose(base, view);
    if (!both) continue;
    ++composed;
    ASSERT_TRUE(pick(numbers, *both).equal(pick(pick(numbers, base).clone(at::MemoryFormat::Contiguous), view)))
        << trial;
  }
  EXPECT_GT(composed, 1000);
  EXPECT_LT(composed, 3000);
}

}  // namespace
}  // namespace ddim::graph
