#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ddim/network.h"
#include "ddim/training.h"

namespace ddim {

constexpr int64_t kMaxCount = 10'000'000;

/// Which images to make, as a user asks for them.
struct ImageOptions {
  uint32_t seed = 0;
  int64_t first = 0;
  /// By default 16, or the remaining rows of `noise` or a condition.
  std::optional<int64_t> count{};
  std::filesystem::path noise{};
  /// Numbers, names or "all".
  std::vector<std::string> classes{};
  double guidance = 1;
  std::vector<std::filesystem::path> conditions{};
};

/// What makes each image itself. Image i takes row i of an array, and class i of the list, cycling.
struct Images {
  uint32_t seed = 0;
  int64_t first = 0;
  int64_t count = 16;
  /// In place of the seed's start noise.
  at::Tensor noise{};
  /// Empty for a model that takes no label.
  std::vector<int64_t> classes{};
  double guidance = 1;
  /// Further inputs of the model. One with a single row serves every image.
  std::vector<at::Tensor> conditions{};

  std::vector<int64_t> indices() const;
  std::vector<int64_t> labels(std::span<const int64_t> indices) const;
};

/// Reads the arrays and checks everything against the model.
Images choose_images(const Training& training, const ImageOptions& options);

}  // namespace ddim
