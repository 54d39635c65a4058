#pragma once

#include "commands/editing/invert.h"

namespace ddim {

struct EditOptions {
  InvertOptions common{.output = {"outputs/edited.png"}};
  /// The share of the steps that are taken, counted from the clean end.
  std::optional<double> strength{};
  std::filesystem::path mask{};
  /// If given, the pictures are inverted as these classes, and not noised at random.
  std::vector<std::string> source_classes{};
};

/// Varies pictures, repaints a part of them or changes their class.
Production edit(const EditOptions& options, const Reporter& reporter);

}  // namespace ddim
