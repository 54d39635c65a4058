#include "tasks/sinks/sink.h"

#include <fmt/ranges.h>

#include "io/file.h"
#include "io/output_file.h"
#include "io/png.h"
#include "tasks/record.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

enum class Form { kGrid, kFolder, kArray, kArchive };

Form form_of(const fs::path& path) {
  if (path == kStandardOutput) return Form::kGrid;
  if (is_folder(path)) return Form::kFolder;
  const std::string extension = lower_extension(path);
  if (extension == ".png") return Form::kGrid;
  if (extension == ".npy") return Form::kArray;
  if (extension == ".npz") return Form::kArchive;
  throw UsageError("--out {} has no known form; use NAME.png, NAME.npy, NAME.npz or DIR/", path.string());
}

}  // namespace

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return !path.empty() && (!path.has_filename() || fs::is_directory(path, ignored));
}

void refuse_existing(const OutputOptions& output) {
  if (!output.overwrite && fs::exists(output.path))
    throw Error("{} exists; choose another name or add --overwrite", output.path.string());
}

void check_picture_path(const OutputOptions& output) {
  check_writable(output.path);
  if (!output.overwrite && fs::exists(output.path) && !read_png_record(output.path)) {
    throw Error("{} exists and ddim did not write it; choose another --out or add --overwrite", output.path.string());
  }
}

void check_output(const OutputOptions& output) {
  const Form form = form_of(output.path);
  if (form == Form::kGrid) {
    if (output.path != kStandardOutput) check_picture_path(output);
  } else if (form == Form::kFolder) {
    check_writable(output.path / "image.png");
  } else {
    check_writable(output.path);
    check_writable(record_beside(output.path));
    if (!fs::exists(record_beside(output.path))) refuse_existing(output);
  }
}

std::unique_ptr<Sink> open_sink(const OutputOptions& output, const Contents& contents) {
  const Form form = form_of(output.path);
  if (form == Form::kArray) return open_array(output, contents, /*pixels=*/false);
  if (!contents.pictures) {
    throw UsageError("samples of shape {} are not pictures; use --out NAME.npy, or --decoder for latents",
                     fmt::join(contents.sample_shape, "x"));
  }
  if (form == Form::kArchive) return open_array(output, contents, /*pixels=*/true);
  return form == Form::kGrid ? open_grid(output, contents) : open_folder(output, contents);
}

}  // namespace ddim
