#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "ddim/images.h"
#include "io/json.h"

namespace ddim {

constexpr std::string_view kStandardOutput = "-";

struct OutputOptions {
  std::filesystem::path path = "outputs/samples.png";
  bool overwrite = false;
};

/// What is about to be made.
struct Contents {
  Images images;
  Shape sample_shape;
  bool pictures;
  Range range;
  Json record;
  /// Whether a grid should be one row.
  bool strip = false;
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

bool is_folder(const std::filesystem::path& path);

/// The checks that need no model.
void check_output(const OutputOptions& output);

/// Chooses a grid or an animation, a folder or an array by the path's form.
std::unique_ptr<Sink> open_sink(const OutputOptions& output, const Contents& contents);

/// Refuses a path where something is, unless `overwrite` is set.
void refuse_existing(const OutputOptions& output);

/// Refuses to write over an input or into a folder of inputs, where the next run would read it.
void refuse_among(const OutputOptions& output, const std::vector<std::filesystem::path>& inputs);

/// A file that ddim wrote may be replaced; another only with `overwrite`.
void check_replaceable(const OutputOptions& output, const std::function<bool(const std::filesystem::path&)>& is_own);
void check_picture_path(const OutputOptions& output);

std::unique_ptr<Sink> open_grid(const OutputOptions& output, const Contents& contents);
std::unique_ptr<Sink> open_folder(const OutputOptions& output, const Contents& contents);
std::unique_ptr<Sink> open_array(const OutputOptions& output, const Contents& contents, bool pixels);

}  // namespace ddim
