#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "ddim/sampling/images.h"
#include "io/json.h"
#include "outputs/ownership.h"

namespace ddim {

/// What is about to be made.
struct Contents {
  Images images;
  Shape sample_shape;
  bool pictures;
  Range range;
  Json record;
  /// Whether a grid should be one row.
  bool strip = false;
  /// The first and one past the last image of the run, of which these may be one shard.
  std::pair<int64_t, int64_t> whole_run;
};

/// Where samples go as they finish. Making one checks that nothing of the user's would be lost.
class Sink {
 public:
  virtual ~Sink() = default;
  /// The images that are not there yet.
  virtual std::vector<int64_t> missing() const = 0;
  /// Called from several threads at once.
  virtual void write(std::span<const int64_t> indices, const at::Tensor& samples) = 0;
  /// Returns the files that hold the images.
  virtual std::vector<std::filesystem::path> finish() = 0;
};

/// Chooses a grid or an animation, a folder or an array by the path's form. `owner` has any file already, and must
/// outlive the sink.
std::unique_ptr<Sink> open_sink(const OutputOptions& output, const Contents& contents, Ownership& owner);

std::unique_ptr<Sink> open_grid(const OutputOptions& output, const Contents& contents, const Ownership& owner);
std::unique_ptr<Sink> open_folder(const OutputOptions& output, const Contents& contents, Ownership& owner);
std::unique_ptr<Sink> open_array(const OutputOptions& output, const Contents& contents, const Ownership& owner,
                                 bool pixels);

}  // namespace ddim
