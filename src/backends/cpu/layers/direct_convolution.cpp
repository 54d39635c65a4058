#include <algorithm>
#include <numeric>

#include "backends/cpu/layers/convolution_methods.h"
#include "backends/cpu/layers/row_ring.h"

namespace ddim::cpu {
namespace {

// A 1 x 1 convolution that only joins its parts reads them where they lie, in runs of this many channels. Zero if not.
int64_t in_place_length(const Convolution& convolution) {
  constexpr int64_t kMinLength = 32;
  const Source& source = convolution.source;
  if (!convolution.is_pointwise() || !source.only_joins()) return 0;
  int64_t length = 0;
  for (const Source::Part& part : source.parts) length = std::gcd(length, part.map.channels);
  return source.parts.size() == 1 || length >= kMinLength ? length : 0;
}

// One matrix product, whose rows point at each output pixel's window in the padded input.
class Direct {
 public:
  Direct(const Convolution& convolution, Pool& pool)
      : layer_(convolution),
        channels_(convolution.inputs()),
        // Without dilation, a row of the window is one run of values.
        runs_across_(across().dilation == 1 ? 1 : across().taps),
        in_place_length_(in_place_length(convolution)),
        matrix_(in_place_length_ > 0
                    ? weight_matrix(convolution, channels_ / in_place_length_, in_place_length_)
                    : weight_matrix(convolution, down().taps * runs_across_, across().taps / runs_across_ * channels_)),
        block_(matrix_.floats() > kCachedFloats ? kFarBlock : kNearBlock) {
    matrix_.data = pool.take(matrix_.floats());
  }

  bool is_int16() const { return matrix_.int16; }

  void pack(const float* weights, Pages& scratch) const {
    float* gathered = scratch.reserve<float>(matrix_.segments * matrix_.segment_length * matrix_.widest_panel());
    for (int64_t panel = 0; panel < matrix_.panels(); ++panel) {
      gather_panel(layer_, weights, matrix_, panel, gathered);
      pack_panel(matrix_, panel, gathered, matrix_.width_of(panel), 1);
    }
  }

  void run(const Turn& turn) const {
    const int64_t total = turn.images() * layer_.result.pixels();
    // With few pixels each, members would all fetch all the weights; they share those out instead.
    const bool by_panels = total < turn.shares * (matrix_.floats() > kCachedFloats ? block_ : kFewPixels) &&
                           matrix_.panels() >= turn.shares;
    const Span pixels = by_panels ? Span{0, total} : turn.share(total);
    const Span panels = by_panels ? turn.share(matrix_.panels()) : Span{0, matrix_.panels()};

    turn.scratch.pointers.resize(block_ * matrix_.segments);
    // Products are written out while they are in the cache.
    const int64_t chunks = divide_up(panels.size() * matrix_.panel_width, kChunkColumns);
    const int64_t stride = odd_lines(std::min(matrix_.padded_columns, kChunkColumns + matrix_.widest_panel()));
    const To products{turn.scratch.work.reserve<float>(block_ * stride), stride};
    float* const ready_rows = turn.scratch.operands.reserve<float>(matrix_.scratch_floats(block_));
    const auto each_block = [&](const auto& point) {
      const int64_t blocks = divide_up(pixels.size(), block_);
      for (int64_t i = 0; i < blocks; ++i) {
        const Span block = pixels.part(i, blocks);
        point(block, turn.scratch.pointers.data());
        const ReadyRows rows = make_ready({turn.scratch.pointers.data(), block.size()}, matrix_, ready_rows);
        for (int64_t k = 0; k < chunks; ++k) {
          const Span chunk = panels.part(k, chunks);
          multiply(rows, matrix_, chunk.begin, chunk.end, products);
          write(block, chunk, {products.data, stride}, turn);
        }
      }
    };
    if (in_place_length_ > 0) {
      each_block([&](Span block, const float** starts) { point_at_parts(block, turn, starts); });
    } else if (layer_.is_pointwise()) {
      float* const rows = turn.scratch.rows.reserve<float>((block_ + 2) * channels_);
      SourceReader reader(layer_.source, turn, rows + block_ * channels_);
      each_block([&](Span block, const float** starts) { read_pixels(block, reader, rows, starts); });
    } else {
      RowRing ring(layer_, geometry(), turn);
      each_block([&](Span block, const float** starts) { point_at_windows(block, ring, starts); });
    }
  }

 private:
  // Pixels in a block: few keep it in the cache, and many spread the cost of fetching the weights.
  static constexpr int64_t kNearBlock = 48;
  static constexpr int64_t kFarBlock = 128;
  static constexpr int64_t kChunkColumns = 256;
  static constexpr int64_t kFewPixels = 12;
  static constexpr int64_t kCachedFloats = 64 << 10;

  const graph::Sweep& down() const { return layer_.window[0]; }
  const graph::Sweep& across() const { return layer_.window[1]; }

  RowRing::Geometry geometry() const {
    const Map& result = layer_.result;
    const int64_t rows = divide_up(block_, result.width) + 1;
    const int64_t planes = divide_up(block_, layer_.plane_height() * result.width) + 1;
    return window_geometry(layer_, (rows - 1) * down().stride + planes * down().span());
  }

  void point_at_parts(Span block, const Turn& turn, const float** starts) const {
    for_each_run(block, layer_.result.pixels(), [&](int64_t image, Span run) {
      const float** start = starts;
      for (const Source::Part& part : layer_.source.parts) {
        for (int64_t channel = 0; channel < part.map.channels; channel += in_place_length_, ++start) {
          const float* first = part.map.pixel(turn.frames[image], run.begin) + channel;
          for (int64_t i = 0; i < run.size(); ++i) start[i * matrix_.segments] = first + i * part.map.pixel_stride;
        }
      }
      starts += run.size() * matrix_.segments;
    });
  }

  void read_pixels(Span block, SourceReader& reader, float* rows, const float** starts) const {
    for (int64_t i = 0; i < block.size(); ++i) starts[i] = rows + i * channels_;
    for_each_run(block, layer_.result.pixels(), [&](int64_t image, Span run) {
      reader.read(image, run, {rows, channels_});
      rows += run.size() * channels_;
    });
  }

  void point_at_windows(Span block, RowRing& ring, const float** starts) const {
    const int64_t height = layer_.plane_height();
    for_each_run(block, layer_.result.width, [&](int64_t line, Span run) {
      for (int64_t tap = 0; tap < down().taps; ++tap) {
        const float* row = ring.row(line / height, line % height * down().stride + tap * down().dilation);
        for (int64_t column = 0; column < runs_across_; ++column) {
          const float** start = starts + tap * runs_across_ + column;
          for (int64_t x = run.begin; x < run.end; ++x, start += matrix_.segments) {
            *start = row + (x * across().stride + column * across().dilation) * channels_;
          }
        }
      }
      starts += run.size() * matrix_.segments;
    });
  }

  void write(Span block, Span panels, From products, const Turn& turn) const {
    const Map& result = layer_.result;
    const int64_t first = matrix_.start_of(panels.begin);
    const int64_t columns = std::min(matrix_.start_of(panels.end), result.channels) - first;
    for_each_run(block, result.pixels(), [&](int64_t image, Span run) {
      const Frame& frame = turn.frames[image];
      add_bias({run.size(), columns}, products, layer_.ending(frame, run.begin, first),
               {result.pixel(frame, run.begin) + first, result.channels});
      products.data += run.size() * products.stride;
    });
  }

  Convolution layer_;
  int64_t channels_;
  int64_t runs_across_;
  int64_t in_place_length_;
  PackedMatrix matrix_;
  int64_t block_;
};

}  // namespace

ConvolutionLayer direct_convolution(const Convolution& convolution, Pool& pool) {
  const auto layer = std::make_shared<const Direct>(convolution, pool);
  return {.run = [layer](const Turn& turn) { layer->run(turn); },
          .pack = [layer](const float* weights, Pages& scratch) { layer->pack(weights, scratch); },
          .method = layer->is_int16() ? "direct, int16" : "direct"};
}

}  // namespace ddim::cpu
