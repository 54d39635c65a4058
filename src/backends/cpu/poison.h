#pragma once

#include <hwy/base.h>

#if HWY_IS_ASAN
#include <sanitizer/asan_interface.h>
#endif

#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// The address sanitizer takes an arena for one block. While this lives, it sees only the bytes that are in use.
class PoisonedGaps {
 public:
  static constexpr bool kIsOn = HWY_IS_ASAN != 0;

  PoisonedGaps(std::span<const Frame> frames, int64_t frame_bytes, std::span<const Span> in_use)
      : frames_(frames), whole_{0, frame_bytes} {
    mark(whole_, /*usable=*/false);
    for (const Span span : in_use) mark(span, /*usable=*/true);
  }
  PoisonedGaps(const PoisonedGaps&) = delete;
  PoisonedGaps& operator=(const PoisonedGaps&) = delete;
  ~PoisonedGaps() { mark(whole_, /*usable=*/true); }

 private:
  void mark([[maybe_unused]] Span span, [[maybe_unused]] bool usable) const {
    for ([[maybe_unused]] const Frame& frame : frames_) {
#if HWY_IS_ASAN
      (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(frame.image + span.begin, span.size());
#endif
    }
  }

  std::span<const Frame> frames_;
  Span whole_;
};

}  // namespace ddim::cpu
