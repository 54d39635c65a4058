#include "outputs/output.h"

#include "io/decode_picture.h"
#include "io/file.h"
#include "io/output_file.h"
#include "outputs/record.h"

namespace ddim {
namespace fs = std::filesystem;

Form form_of(const fs::path& path) {
  if (path == kStandardOutput) return Form::kGrid;
  if (is_folder(path)) return Form::kFolder;
  const std::string extension = lower_extension(path);
  if (extension == ".png" || extension == ".gif") return Form::kGrid;
  if (extension == ".npy") return Form::kArray;
  if (extension == ".npz") return Form::kArchive;
  throw UsageError("`out` {} has no known form; use NAME.png, NAME.gif, NAME.npy, NAME.npz or DIR/", path.string());
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return !path.empty() && (!path.has_filename() || fs::is_directory(path, ignored));
}

void refuse_existing(const OutputOptions& output) {
  if (!output.overwrite && fs::exists(output.path))
    throw Error("{} exists; choose another name or add `overwrite`", output.path.string());
}

void refuse_among(const OutputOptions& output, const std::vector<fs::path>& inputs) {
  if (output.overwrite || output.path == kStandardOutput) return;
  const fs::path target = real_path(output.path);
  const bool pictures = is_folder(output.path) || has_picture_extension(output.path);
  for (const fs::path& input : inputs) {
    const fs::path source = real_path(input);
    if (source == target || (pictures && std::ranges::mismatch(source, target).in1 == source.end())) {
      throw Error("{} would be written {} the input {}; choose another `out` or add `overwrite`", output.path.string(),
                  fs::is_directory(source) ? "into" : "over", input.string());
    }
  }
}

void check_replaceable(const OutputOptions& output, const IsOwn& is_own, int64_t bytes) {
  check_writable(output.path, bytes);
  if (output.named && !output.overwrite && fs::exists(output.path) && !is_own(output.path)) {
    throw Error("{} exists and ddim did not write it; choose another `out` or add `overwrite`", output.path.string());
  }
}

bool is_own_picture(const fs::path& path) { return record_inside(path).has_value(); }

void check_picture_path(const OutputOptions& output, int64_t bytes) {
  if (output.path != kStandardOutput) check_replaceable(output, is_own_picture, bytes);
}

void check_new_file(const OutputOptions& output, int64_t bytes) {
  check_writable(output.path, bytes);
  refuse_existing(output);
}

void check_output(const OutputOptions& output) {
  const Form form = form_of(output.path);
  if (form == Form::kGrid) {
    check_picture_path(output);
  } else if (form == Form::kFolder) {
    check_writable(output.path / "image.png");
  } else {
    check_writable(output.path);
    const OutputOptions record{record_beside(output.path), output.overwrite, /*named=*/true};
    check_replaceable(record, [&](const fs::path&) { return own_record_beside(output.path).has_value(); });
    if (!fs::exists(record.path)) refuse_existing(output);
  }
}

}  // namespace ddim
