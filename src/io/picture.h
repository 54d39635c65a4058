#pragma once

#include <string>

#include "ddim/base/network.h"
#include "ddim/base/range.h"

namespace ddim {

/// Whether samples of this shape are grey or RGB pictures.
bool is_picture(const Shape& sample_shape);

/// Float N x C x H x W samples as uint8 N x H x W x C pixels.
at::Tensor to_pixels(const at::Tensor& samples, Range range);

/// The reverse.
at::Tensor to_samples(const at::Tensor& pixels, Range range);

/// How many of the samples have most of their values beyond the range by over half its width.
int64_t count_blown_up(const at::Tensor& samples, Range range);

/// The columns of the smallest square grid that holds them.
int64_t square_side(int64_t count);

/// Refuses a grid of `count` such pictures that would be too large to view.
void check_grid_size(int64_t count, const Shape& sample_shape);

/// At least the size of a PNG or GIF of `count` such pictures, with its gaps and its record.
int64_t grid_bytes(int64_t count, const Shape& sample_shape);

/// Lays pictures out in rows of `columns`, with a gap between them.
at::Tensor make_grid(const at::Tensor& pixels, int64_t columns);

/// The same for a labelled grid.
int64_t labelled_grid_bytes(int64_t rows, int64_t columns, const Shape& sample_shape);

struct LabelledRow {
  std::vector<std::string> label;  // Lines of ASCII.
  at::Tensor pixels;
};

/// Rows of pictures, enlarged if they are small, each with its label on the left. The columns may have titles.
at::Tensor make_labelled_grid(const std::vector<LabelledRow>& rows, const std::vector<std::string>& titles = {});

}  // namespace ddim
