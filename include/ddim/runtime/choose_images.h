#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ddim/sampling/images.h"

namespace ddim {

/// Which images to make, as a user asks for them.
struct ImageOptions {
  uint32_t seed = 0;
  int64_t first = 0;
  /// By default 16, or the remaining rows of `noise` or a condition.
  std::optional<int64_t> count{};
  std::filesystem::path noise{};
  /// Numbers, names or "all".
  std::vector<std::string> classes{};
  /// By default 1, which is none.
  std::optional<double> guidance{};
  std::vector<std::filesystem::path> conditions{};
  /// What guidance moves away from, in place of each of those.
  std::vector<std::filesystem::path> negative_conditions{};
};

/// Looks up numbers, names or "all", which no words at all mean too.
std::vector<int64_t> choose_classes(const Convention& convention, const std::vector<std::string>& words);

/// Reads the arrays, of which image i takes row i, and checks everything against the model.
Images choose_images(const Training& training, const ImageOptions& options = {});

}  // namespace ddim
