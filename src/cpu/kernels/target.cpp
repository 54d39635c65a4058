#include "cpu/kernels/target.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/target.cpp"
#include <hwy/foreach_target.h>
#include "cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

Target describe_target() { return {hwy::TargetName(HWY_TARGET), kLanes, kPanelWidth, HWY_ARCH_X86 != 0}; }

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(describe_target);

Target current_target() { return HWY_DYNAMIC_DISPATCH(describe_target)(); }

// Lower bits are the better targets.
void limit_to_avx2() { hwy::DisableTargets(HWY_AVX2 - 1); }

}  // namespace ddim::cpu
#endif
