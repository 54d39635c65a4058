#include "backends/cpu/arena.h"

#include <algorithm>

#include "backends/cpu/poison.h"

namespace ddim::cpu {

Arena::Lease Arena::lease(int64_t bytes) {
  // The sanitizer gets a gap after every value.
  const auto room_for = [](int64_t used) {
    return round_up(std::max<int64_t>(used, 1), kCacheLine) + (PoisonedGaps::kIsOn ? kCacheLine : 0);
  };
  int64_t start = 0;
  for (const auto& [begin, end] : taken_) {
    if (begin - start >= room_for(bytes)) break;
    start = begin + room_for(end - begin);
  }
  peak_ = std::max(peak_, start + room_for(bytes));
  const auto entry = taken_.emplace(start, start + bytes).first;
  return {&entry->first, [this, entry](const int64_t*) { taken_.erase(entry); }};
}

std::vector<Span> Arena::in_use() const {
  std::vector<Span> spans;
  if (!PoisonedGaps::kIsOn) return spans;
  spans.reserve(taken_.size());
  for (const auto& [begin, end] : taken_) spans.push_back({begin, end});
  return spans;
}

}  // namespace ddim::cpu
