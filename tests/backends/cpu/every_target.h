#pragma once

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace ddim::cpu {

/// Runs a test with each instruction set that this processor has.
class EveryTarget : public testing::TestWithParam<int64_t> {
 public:
  static auto targets() { return testing::ValuesIn(hwy::SupportedAndGeneratedTargets()); }
  static std::string name(const testing::TestParamInfo<int64_t>& target) { return hwy::TargetName(target.param); }

 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    at::set_num_threads(1);
    at::manual_seed(1);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace ddim::cpu
