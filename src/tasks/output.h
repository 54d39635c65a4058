#pragma once

#include <filesystem>
#include <functional>
#include <vector>

// Where results may go. Each check comes before the long work, and keeps the user's own files safe.
namespace ddim {

constexpr std::string_view kStandardOutput = "-";

struct OutputOptions {
  std::filesystem::path path = "outputs/samples.png";
  bool overwrite = false;
};

enum class Form { kGrid, kFolder, kArray, kArchive };

/// How samples are stored at such a path. An animation counts as a grid.
Form form_of(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

/// The checks of a path for samples that need no model.
void check_output(const OutputOptions& output);

/// Refuses a path where something is, unless `overwrite` is set.
void refuse_existing(const OutputOptions& output);

/// Refuses to write over an input or into a folder of inputs, where the next run would read it.
void refuse_among(const OutputOptions& output, const std::vector<std::filesystem::path>& inputs);

/// A file that ddim wrote may be replaced; another only with `overwrite`.
void check_replaceable(const OutputOptions& output, const std::function<bool(const std::filesystem::path&)>& is_own);
void check_picture_path(const OutputOptions& output);

}  // namespace ddim
