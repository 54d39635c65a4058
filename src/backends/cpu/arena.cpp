#include "backends/cpu/arena.h"

#include <algorithm>

#include "backends/cpu/kernels/target.h"
#include "backends/cpu/layers/memory.h"

namespace ddim::cpu {

Arena::Lease Arena::lease(int64_t bytes) {
  bytes = round_up(std::max<int64_t>(bytes, 1), kCacheLine);
  int64_t start = 0;
  for (const auto& [begin, end] : taken_) {
    if (begin - start >= bytes) break;
    start = end;
  }
  peak_ = std::max(peak_, start + bytes);
  const auto entry = taken_.emplace(start, start + bytes).first;
  return {&entry->first, [this, entry](const int64_t*) { taken_.erase(entry); }};
}

}  // namespace ddim::cpu
