#include "tasks/sinks/sink.h"

#include <fmt/ranges.h>

#include "io/file.h"
#include "io/output_file.h"
#include "io/png.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

enum class Form { kGrid, kFolder, kArray };

Form form_of(const fs::path& path) {
  std::error_code ignored;
  if (!path.empty() && (!path.has_filename() || fs::is_directory(path, ignored))) return Form::kFolder;
  const std::string extension = lower_extension(path);
  if (extension == ".png") return Form::kGrid;
  if (extension == ".npy") return Form::kArray;
  throw UsageError("--out {} has no known form; use NAME.png, NAME.npy or DIR/", path.string());
}

}  // namespace

void check_picture_path(const OutputOptions& output) {
  check_writable(output.path);
  if (!output.overwrite && fs::exists(output.path) && !read_png_record(output.path)) {
    throw Error("{} exists and ddim did not write it; choose another --out or add --overwrite", output.path.string());
  }
}

void check_output(const OutputOptions& output) {
  const Form form = form_of(output.path);
  if (form == Form::kGrid) {
    check_picture_path(output);
  } else {
    check_writable(form == Form::kFolder ? output.path / "image.png" : output.path);
  }
}

std::unique_ptr<Sink> open_sink(const OutputOptions& output, const Contents& contents) {
  const Form form = form_of(output.path);
  if (form == Form::kArray) return open_array(output, contents);
  if (!contents.pictures) {
    throw UsageError("samples of shape {} are not pictures; use --out NAME.npy, or --decoder for latents",
                     fmt::join(contents.sample_shape, "x"));
  }
  return form == Form::kGrid ? open_grid(output, contents) : open_folder(output, contents);
}

}  // namespace ddim
