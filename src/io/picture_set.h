#pragma once

#include <filesystem>
#include <optional>

#include "ddim/base/range.h"
#include "ddim/base/reporter.h"
#include "io/npz.h"

namespace ddim {

/// Pictures of one size, read in order.
struct PictureSet {
  int64_t count;
  /// The next few, as uint8 N x H x W x C.
  std::function<at::Tensor(int64_t rows)> next;
};

/// Opens a folder of pictures, an .npy, an .npz or an IDX file. `range` is that of an array of floats.
PictureSet open_pictures(const std::filesystem::path& path, std::optional<Range> range, const Notify& notify);

/// An .npy, the pictures of an .npz, or an IDX file.
ArrayStream open_array(const std::filesystem::path& path);

/// Whether an array of this shape is H x W or H x W x C, with or without alpha.
bool is_one_picture(const Shape& shape);

/// A view as N x C x H x W of pictures that may also be N x H x W, or N x H x W x C with or without alpha. `path` names
/// them in errors.
at::Tensor channels_first(const at::Tensor& pictures, const std::filesystem::path& path);

/// The pictures in a folder and its subfolders, linked ones too, sorted and never none. It passes over hidden files,
/// and reports any others that it leaves out.
std::vector<std::filesystem::path> list_pictures(const std::filesystem::path& folder, const Notify& notify);

}  // namespace ddim
