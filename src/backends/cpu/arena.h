#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "backends/cpu/layers/layer.h"

namespace ddim::cpu {

/// Plans one image's memory while a program is compiled. Values whose lives do not overlap share a place.
class Arena {
 public:
  /// An offset, which is free again once the last copy is gone. The arena must outlive it.
  using Lease = std::shared_ptr<const int64_t>;

  Lease lease(int64_t bytes);
  int64_t bytes() const { return peak_; }
  /// The bytes that are leased now. Only the address sanitizer needs them, so without it there are none.
  std::vector<Span> in_use() const;

 private:
  std::map<int64_t, int64_t> taken_;  // From start to end.
  int64_t peak_ = 0;
};

}  // namespace ddim::cpu
