#include "backends/cpu/kernels/target.h"

#include <atomic>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/target.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

Target describe_target() { return {hwy::TargetName(HWY_TARGET), kLanes, kPanelWidth, HWY_ARCH_X86 != 0}; }

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(describe_target);

namespace {
std::atomic<bool> named_a_newer_target = false;
}

Target current_target() {
  constexpr int64_t kAvx2Lanes = 8;
  Target target = HWY_DYNAMIC_DISPATCH(describe_target)();
  if (target.lanes > kAvx2Lanes) named_a_newer_target = true;
  return target;
}

bool limit_to_avx2() {
  if (named_a_newer_target) return false;
  // Lower bits are the better targets.
  hwy::DisableTargets(HWY_AVX2 - 1);
  return true;
}

}  // namespace ddim::cpu
#endif
