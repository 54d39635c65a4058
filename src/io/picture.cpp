#include "io/picture.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <stb_easy_font.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ddim/base/error.h"

namespace ddim {
namespace {

constexpr int64_t kGap = 2;
constexpr int kPaper = 255;
constexpr int64_t kMaxGridPixels = int64_t{8192} * 8192;
constexpr int64_t kMinCellHeight = 56;
constexpr int64_t kLineHeight = 11;
constexpr int64_t kLabelMargin = 5;

at::Tensor blank(int64_t height, int64_t width, int64_t channels) {
  return at::full({height, width, channels}, kPaper, at::kByte);
}

at::Tensor enlarged(const at::Tensor& pixels, int64_t factor) {
  return pixels.repeat_interleave(factor, -3).repeat_interleave(factor, -2);
}

// The font draws with rectangles on whole pixels.
void draw_text(const at::Tensor& canvas, int64_t left, int64_t top, std::string text) {
  struct Vertex {
    float x, y, z;
    uint32_t colour;
  };
  constexpr size_t kMaxQuadsPerLetter = 16;
  std::vector<std::array<Vertex, 4>> quads(text.size() * kMaxQuadsPerLetter);
  quads.resize(stb_easy_font_print(static_cast<float>(left), static_cast<float>(top), text.data(), nullptr,
                                   quads.data(), static_cast<int>(quads.size() * sizeof quads[0])));
  for (const auto& quad : quads) {
    canvas.slice(0, std::lround(quad[0].y), std::lround(quad[2].y))
        .slice(1, std::lround(quad[0].x), std::lround(quad[2].x))
        .zero_();
  }
}

}  // namespace

bool is_picture(const Shape& sample_shape) {
  return sample_shape.size() == 3 && (sample_shape[0] == 1 || sample_shape[0] == 3);
}

at::Tensor to_pixels(const at::Tensor& samples, Range range) {
  const at::Tensor levels = samples.sub(range.low).mul_(255 / (range.high - range.low)).round_().clamp_(0, 255);
  return levels.to(at::kByte).permute({0, 2, 3, 1}).contiguous();
}

at::Tensor to_samples(const at::Tensor& pixels, Range range) {
  return pixels.permute({0, 3, 1, 2}).contiguous().div(255 / (range.high - range.low)).add_(range.low);
}

int64_t count_blown_up(const at::Tensor& samples, Range range) {
  const at::Tensor far = samples.sub((range.low + range.high) / 2).abs_().gt(range.high - range.low).flatten(1);
  return far.sum(1).gt(far.size(1) / 2).sum().item<int64_t>();
}

int64_t square_side(int64_t count) { return static_cast<int64_t>(std::ceil(std::sqrt(count))); }

void check_grid_size(int64_t count, const Shape& sample_shape) {
  if (count > kMaxGridPixels / (sample_shape[1] * sample_shape[2])) {
    throw UsageError("a grid of {} images would be too large to view; ask for fewer, or write a folder with `out` DIR/",
                     count);
  }
}

// Noise does not compress, and a GIF's codes can be half as long again as its pixels.
int64_t grid_bytes(int64_t count, const Shape& sample_shape) {
  constexpr int64_t kRecordBytes = 4096;
  return kRecordBytes + count * (sample_shape[0] + 1) * (sample_shape[1] + kGap) * (sample_shape[2] + kGap);
}

// Enlarged pixels and labels compress to little.
int64_t labelled_grid_bytes(int64_t rows, int64_t columns, const Shape& sample_shape) {
  return 2 * grid_bytes(rows * (columns + 1), sample_shape);
}

at::Tensor make_grid(const at::Tensor& pixels, int64_t columns) {
  const int64_t count = pixels.size(0);
  const int64_t height = pixels.size(1);
  const int64_t width = pixels.size(2);
  const int64_t rows = (count + columns - 1) / columns;
  at::Tensor grid = blank(rows * (height + kGap) - kGap, columns * (width + kGap) - kGap, pixels.size(3));
  for (int64_t i = 0; i < count; ++i) {
    grid.narrow(0, i / columns * (height + kGap), height)
        .narrow(1, i % columns * (width + kGap), width)
        .copy_(pixels[i]);
  }
  return grid;
}

at::Tensor make_labelled_grid(const std::vector<LabelledRow>& rows, const std::vector<std::string>& titles) {
  const at::Tensor& first = rows.front().pixels;
  const int64_t zoom = (kMinCellHeight + first.size(1) - 1) / first.size(1);
  const int64_t height = first.size(1) * zoom;
  const int64_t text_zoom = std::max<int64_t>(2, height / kMinCellHeight);
  int64_t text_width = 0;
  for (const LabelledRow& row : rows) {
    for (std::string line : row.label) text_width = std::max<int64_t>(text_width, stb_easy_font_width(line.data()));
  }

  std::vector<at::Tensor> strips;
  for (const LabelledRow& row : rows) {
    const at::Tensor label = blank(height / text_zoom + 1, text_width + 2 * kLabelMargin, first.size(3));
    int64_t top = (label.size(0) - kLineHeight * std::ssize(row.label)) / 2 + 2;
    for (const std::string& line : row.label)
      draw_text(label, kLabelMargin, std::exchange(top, top + kLineHeight), line);
    strips.push_back(
        at::cat({enlarged(label, text_zoom).narrow(0, 0, height), make_grid(enlarged(row.pixels, zoom), first.size(0))},
                1)
            .unsqueeze(0));
  }
  at::Tensor grid = make_grid(at::cat(strips), 1);
  if (titles.empty()) return grid;
  const at::Tensor head = blank(kLineHeight, grid.size(1) / text_zoom + 1, first.size(3));
  for (int64_t i = 0; i < std::ssize(titles); ++i)
    draw_text(head, text_width + 2 * kLabelMargin + i * (first.size(2) * zoom + kGap) / text_zoom, 2, titles[i]);
  return at::cat({enlarged(head, text_zoom).narrow(1, 0, grid.size(1)), grid});
}

}  // namespace ddim
