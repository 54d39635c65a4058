#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ddim::cpu {

constexpr int64_t kCacheLine = 64;

/// Memory on huge pages where the system has them, with slack at its end for reading whole vectors.
class Pages {
 public:
  /// Returns at least `count` values. If the memory has to grow, its contents are lost.
  template <class T>
  T* reserve(int64_t count) {
    const auto bytes =
        static_cast<size_t>(count) * sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
    if (data_ == nullptr || bytes > capacity_) grow(bytes);
    return static_cast<T*>(data_);
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* start) const;
  };
  void grow(size_t bytes);

  std::unique_ptr<void, Unmap> mapping_{nullptr, {0}};
  void* data_ = nullptr;
  size_t capacity_ = 0;
};

/// Hands out memory that lasts as long as the pool, so that small weights share huge pages.
class Pool {
 public:
  float* take(int64_t floats);
  int64_t bytes_taken() const { return taken_; }

 private:
  std::vector<Pages> chunks_;
  float* next_ = nullptr;
  int64_t left_ = 0;
  int64_t taken_ = 0;
};

}  // namespace ddim::cpu
