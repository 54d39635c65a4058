#pragma once

#include <filesystem>
#include <optional>

#include "ddim/training.h"
#include "io/npz.h"

namespace ddim {

/// Pictures of one size, read in order.
struct PictureSet {
  int64_t count;
  /// The next few, as uint8 N x H x W x C.
  std::function<at::Tensor(int64_t rows)> next;
};

/// Opens a folder of PNGs and JPEGs, an .npy, an .npz or an IDX file. `range` is that of an array of floats.
PictureSet open_pictures(const std::filesystem::path& path, std::optional<Range> range);

/// An .npy, the pictures of an .npz, or an IDX file.
ArrayStream open_array(const std::filesystem::path& path);

/// A view as N x C x H x W of pictures that may also be N x H x W x C or N x H x W. `path` names them in errors.
at::Tensor channels_first(const at::Tensor& pictures, const std::filesystem::path& path);

struct Listing {
  /// Sorted, and never empty.
  std::vector<std::filesystem::path> pictures;
  int64_t others = 0;
};

/// The files in a folder and its subfolders, without hidden ones.
Listing list_pictures(const std::filesystem::path& folder);

}  // namespace ddim
