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
  /// Whether the user chose the path. A default one is used again and again, so what is there is kept.
  bool named = false;
};

/// Whether ddim wrote the file.
using IsOwn = std::function<bool(const std::filesystem::path&)>;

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

/// Refuses a named path that holds a file of the user's own, unless `overwrite` is set, or has no room for `bytes`.
void check_replaceable(const OutputOptions& output, const IsOwn& is_own, int64_t bytes = 1);
void check_picture_path(const OutputOptions& output, int64_t bytes = 1);
bool is_own_picture(const std::filesystem::path& path);

/// Refuses a path where something is, unless `overwrite` is set, or that has no room for `bytes`.
void check_new_file(const OutputOptions& output, int64_t bytes);

}  // namespace ddim
