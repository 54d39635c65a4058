#include "backends/cpu/kernels/target.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/target.cpp"
#include <hwy/foreach_target.h>
#include "backends/cpu/kernels/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ddim::cpu::HWY_NAMESPACE {

Target describe_target() {
  const bool gains_from_pairs = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 && is_zen_5_or_later();
  // It rounds otherwise, so it has another name.
  return {hwy::TargetName(HWY_TARGET) + std::string(gains_from_pairs ? "_ZEN5" : ""), kLanes, kPanelWidth,
          HWY_ARCH_X86 != 0, gains_from_pairs};
}

}  // namespace ddim::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ddim::cpu {

HWY_EXPORT(describe_target);

namespace {
std::atomic<bool> named_a_newer_target = false;
}

bool is_zen_5_or_later() {
#if HWY_ARCH_X86
  static const bool kAnswer = [] {
    constexpr unsigned kZen5 = 0x1a;
    std::array<unsigned, 4> words{};
    __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
    return __builtin_cpu_is("amd") && (words[0] >> 8U & 0xfU) + (words[0] >> 20U & 0xffU) >= kZen5;
  }();
  return kAnswer;
#else
  return false;
#endif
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
