#include "backends/cpu/layers/row_ring.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/reductions.h"

namespace ddim::cpu {

constexpr float kUnknown = -1;

RowRing::RowRing(const Convolution& layer, const Geometry& geometry, const Turn& turn)
    : layer_(layer),
      source_(layer.source),
      geometry_(geometry),
      turn_(turn),
      planes_(layer.planes_per_image()),
      slice_height_(source_.height() / layer.slices),
      channels_(layer.inputs()),
      row_floats_(odd_lines(geometry.width * channels_)),
      memory_(turn.scratch.rows.reserve<float>((geometry.slots + 1) * row_floats_ + 2 * channels_)),
      reader_(source_, turn, memory_ + (geometry.slots + 1) * row_floats_),
      in_place_(geometry.reads_exactly && source_.only_joins() && source_.parts.size() == 1 &&
                geometry.width == source_.width() && layer.depth == graph::Sweep{} &&
                (source_.parts[0].map.pixel_stride == channels_ || source_.width() == 1)) {
  turn.scratch.tags.assign(geometry.slots, -1);
  turn.scratch.squares.assign(geometry.slots + 1, 0);
  if (layer.window[0].pad_before > 0 || geometry.height > slice_height_)
    std::fill_n(memory_ + geometry.slots * row_floats_, row_floats_, 0);
}

const float* RowRing::row(int64_t plane, int64_t padded_y) {
  const int64_t y = layer_.window[0].pixel_at(padded_y, slice_height_);
  const int64_t width = source_.width();
  if (y < 0) return memory_ + geometry_.slots * row_floats_;
  if (in_place_)
    return source_.parts[0].map.pixel(turn_.frames[plane / planes_], (plane % planes_ * slice_height_ + y) * width);

  const int64_t tag = plane * geometry_.height + padded_y;
  const int64_t slot = tag % geometry_.slots;
  float* const row = memory_ + slot * row_floats_;
  const int64_t held = std::exchange(turn_.scratch.tags[slot], tag);
  if (held < 0) {
    const int64_t left = layer_.window[1].pad_before;
    std::fill_n(row, left * channels_, 0);
    std::fill(row + (left + width) * channels_, row + row_floats_, 0);
  }
  if (held != tag) {
    fill(row, plane, y);
    turn_.scratch.squares[slot] = kUnknown;
  }
  return row;
}

void RowRing::fill(float* row, int64_t plane, int64_t y) {
  const graph::Sweep& depth = layer_.depth;
  const graph::Sweep& across = layer_.window[1];
  const int64_t width = source_.width();
  const int64_t own = channels_ / depth.taps;
  float* const pixels = row + across.pad_before * channels_;
  for (int64_t tap = 0; tap < depth.taps; ++tap) {
    const int64_t slice = depth.pixel_at(plane % planes_ * depth.stride + tap * depth.dilation, layer_.slices);
    const int64_t first = (slice * slice_height_ + y) * width;
    if (slice >= 0) reader_.read(plane / planes_, {first, first + width}, {pixels + tap * own, channels_});
    for (int64_t x = 0; slice < 0 && x < width; ++x) std::fill_n(pixels + x * channels_ + tap * own, own, 0);
  }
  if (across.fill == graph::Sweep::Fill::kZeros) return;
  for (const Span margin :
       {Span{0, across.pad_before}, Span{across.pad_before + width, across.pad_before + width + across.pad_after}}) {
    for (int64_t place = margin.begin; place < margin.end; ++place)
      std::copy_n(pixels + across.pixel_at(place, width) * channels_, channels_, row + place * channels_);
  }
}

float RowRing::largest_square(const float* row) {
  float& square = turn_.scratch.squares[(row - memory_) / row_floats_];
  if (square == kUnknown)
    square =
        cpu::largest_square({source_.width(), channels_}, {row + layer_.window[1].pad_before * channels_, channels_});
  return square;
}

}  // namespace ddim::cpu
