#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include <cstdlib>

namespace ddim {

/// The simulated device, or a real one that DDIM_TEST_DEVICE names.
inline at::Device test_device() {
  const char* name = std::getenv("DDIM_TEST_DEVICE");
  return {name != nullptr ? name : "sim:0"};
}

inline bool is_simulated() { return test_device().is_privateuseone(); }

class OnDevice : public testing::Test {
 protected:
  void SetUp() override { at::manual_seed(1); }

 private:
  c10::InferenceMode inference_;
  c10::DeviceGuard current_{test_device()};
};

}  // namespace ddim
