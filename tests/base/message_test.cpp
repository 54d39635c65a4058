#include "ddim/base/message.h"

#include <gtest/gtest.h>

#include "ddim/base/error.h"

namespace ddim {
namespace {

TEST(Message, NamesOptionsAsTheProgramDoesAndLeavesArgumentsAlone) {
  const auto text = [] { return std::string(Error("`steps` in {}; run `ddim tune` or `eta`", "`count`.npy").what()); };
  EXPECT_EQ(text(), "`steps` in `count`.npy; run `ddim tune` or `eta`");
  set_option_spelling([](std::string_view option) { return fmt::format("/{}", option); });
  EXPECT_EQ(text(), "/steps in `count`.npy; run `ddim tune` or /eta");
  set_option_spelling([](std::string_view option) { return fmt::format("`{}`", option); });
}

}  // namespace
}  // namespace ddim
