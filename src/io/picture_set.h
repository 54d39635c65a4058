#pragma once

#include <filesystem>
#include <optional>

#include "ddim/network.h"
#include "ddim/training.h"

namespace ddim {

/// Pictures of one size, read in order.
struct PictureSet {
  int64_t count;
  /// The next few, as uint8 N x H x W x C.
  std::function<at::Tensor(int64_t rows)> next;
};

/// Opens a folder of PNGs and JPEGs, an .npy, an .npz or an IDX file. `range` is that of an array of floats.
PictureSet open_pictures(const std::filesystem::path& path, std::optional<Range> range);

/// The pictures in a folder and its subfolders, sorted, without hidden ones.
std::vector<std::filesystem::path> pictures_in(const std::filesystem::path& folder);

}  // namespace ddim
