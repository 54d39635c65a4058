#pragma once

#include <ATen/core/Tensor.h>

#include <concepts>
#include <functional>
#include <span>

namespace ddim {

/// A row for each image of a request, from its first: a tensor, or a function that makes them as they are needed. A
/// tensor of one row serves every image.
class Rows {
 public:
  /// It is called from several threads at once.
  using Make = std::function<at::Tensor(std::span<const int64_t> rows)>;

  Rows() = default;
  Rows(at::Tensor array) : array_(std::move(array)) {}
  template <std::invocable<std::span<const int64_t>> Function>
  Rows(Function make)
    requires(!std::same_as<Function, Rows>)
      : make_(std::move(make)) {}

  explicit operator bool() const { return array_.defined() || make_; }

  /// Floats come as float32, and whole numbers as int64. A row that is not there is an error.
  at::Tensor operator()(std::span<const int64_t> rows) const;

  /// Without the first `count`.
  Rows after(int64_t count) const;

  /// The whole tensor, which is undefined for a function, and how many of its rows come before the request's.
  const at::Tensor& array() const { return array_; }
  int64_t skipped() const { return skipped_; }

 private:
  at::Tensor array_;
  Make make_;
  int64_t skipped_ = 0;
};

}  // namespace ddim
