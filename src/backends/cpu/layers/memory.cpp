#include "backends/cpu/layers/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <utility>

#include "backends/cpu/kernels/target.h"

namespace ddim::cpu {

void Pages::Unmap::operator()(void* start) const { munmap(start, bytes); }

void Pages::grow(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  constexpr size_t kSlack = 4 * kCacheLine;
  *this = {};
  const size_t usable = (bytes + kSlack + kHugePage - 1) / kHugePage * kHugePage;
  size_t mapped = usable + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {start, {mapped}};
  data_ = std::align(kHugePage, usable, start, mapped);
  capacity_ = usable - kSlack;
  // Clearing a huge page for a small buffer would cost more than it saves.
  if (bytes >= kHugePage / 2) madvise(data_, usable, MADV_HUGEPAGE);
}

float* Pool::take(int64_t floats) {
  constexpr int64_t kChunkFloats = int64_t{64} << 20U;
  floats = round_up(floats, kCacheLine / sizeof(float));
  if (floats > left_) {
    left_ = std::max(floats, kChunkFloats);
    next_ = chunks_.emplace_back().reserve<float>(left_);
  }
  left_ -= floats;
  taken_ += floats * static_cast<int64_t>(sizeof(float));
  return std::exchange(next_, next_ + floats);
}

}  // namespace ddim::cpu
