#include "backends/cpu/layers/row_ring.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/reductions.h"

namespace ddim::cpu {

constexpr float kUnknown = -1;

RowRing::RowRing(const Source& source, const Geometry& geometry, const Turn& turn)
    : source_(source),
      geometry_(geometry),
      turn_(turn),
      channels_(source.channels()),
      row_floats_(odd_lines(geometry.width * channels_)),
      memory_(turn.scratch.rows.reserve<float>((geometry.slots + 1) * row_floats_ + 2 * channels_)),
      reader_(source, turn, memory_ + (geometry.slots + 1) * row_floats_),
      in_place_(geometry.reads_exactly && source.only_joins() && source.parts.size() == 1 &&
                geometry.width == source.width() &&
                (source.parts[0].map.pixel_stride == channels_ || source.width() == 1)) {
  turn.scratch.tags.assign(geometry.slots, -1);
  turn.scratch.squares.assign(geometry.slots + 1, 0);
  if (geometry.pad_top > 0 || geometry.height > source.height())
    std::fill_n(memory_ + geometry.slots * row_floats_, row_floats_, 0);
}

const float* RowRing::row(int64_t image, int64_t padded_y) {
  const int64_t y = padded_y - geometry_.pad_top;
  const int64_t width = source_.width();
  if (y < 0 || y >= source_.height()) return memory_ + geometry_.slots * row_floats_;
  if (in_place_) return source_.parts[0].map.pixel(turn_.frames[image], y * width);

  const int64_t tag = image * geometry_.height + padded_y;
  const int64_t slot = tag % geometry_.slots;
  float* const row = memory_ + slot * row_floats_;
  const int64_t held = std::exchange(turn_.scratch.tags[slot], tag);
  if (held < 0) {
    std::fill_n(row, geometry_.pad_left * channels_, 0);
    std::fill(row + (geometry_.pad_left + width) * channels_, row + row_floats_, 0);
  }
  if (held != tag) {
    reader_.read(image, {y * width, (y + 1) * width}, row + geometry_.pad_left * channels_);
    turn_.scratch.squares[slot] = kUnknown;
  }
  return row;
}

float RowRing::largest_square(const float* row) {
  float& square = turn_.scratch.squares[(row - memory_) / row_floats_];
  if (square == kUnknown)
    square = cpu::largest_square({source_.width(), channels_}, {row + geometry_.pad_left * channels_, channels_});
  return square;
}

}  // namespace ddim::cpu
