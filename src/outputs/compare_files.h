#pragma once

#include "outputs/comparison.h"
#include "outputs/ownership.h"

namespace ddim {

/// The grids, the table and the report of `compare`, which are kept or replaced together.
class CompareFiles {
 public:
  explicit CompareFiles(OutputOptions folder) : folder_(std::move(folder)) {}

  std::vector<std::filesystem::path> paths() const;

  /// Refuses a folder without room for `bytes`, or a named one where these names are those of the user's own files.
  void check(int64_t bytes) const;

  /// Earlier files are set aside, unless they are unedited and have the same grids and `other_settings`.
  void publish(const Ownership& owner, const Comparison& comparison, const std::string& other_settings) const;

 private:
  OutputOptions folder_;
};

}  // namespace ddim
