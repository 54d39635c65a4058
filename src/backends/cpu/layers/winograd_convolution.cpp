#include <algorithm>
#include <cmath>

#include "backends/cpu/layers/convolution_methods.h"
#include "backends/cpu/layers/row_ring.h"

namespace ddim::cpu {
namespace {

// Tiles are numbered through the rows and the images, and go through the three tasks a block at a time.
class Winograd {
 public:
  Winograd(const Convolution& convolution, Scheme scheme, Pool& pool)
      : layer_(convolution),
        scheme_(scheme),
        sides_(sides_of(scheme)),
        positions_(int64_t{sides_.products} * sides_.products),
        tiles_down_(divide_up(convolution.plane_height(), sides_.output)),
        tiles_across_(divide_up(convolution.result.width, sides_.output)),
        tiles_(convolution.planes_per_image() * tiles_down_ * tiles_across_),
        matrix_(weight_matrix(convolution, 1, convolution.inputs())),
        input_stride_(stride_for(matrix_.words_per_column)),
        product_stride_(stride_for(matrix_.padded_columns)),
        weight_bytes_(positions_ * matrix_.floats() * static_cast<int64_t>(sizeof(float))),
        block_(matrix_.paired               ? kPairedBlock
               : weight_bytes_ > kNearBytes ? kFarBlock
                                            : kNearBlock) {
    matrix_.data = pool.take(positions_ * matrix_.floats());
    for (int64_t position = 0; position < positions_; ++position)
      shrinkage_[position] = 1 / input_growth(scheme, position);
  }

  bool is_int16() const { return matrix_.int16; }
  int64_t block_floats() const {
    return odd_lines(block_) + positions_ * (odd_lines(block_ * input_stride_) + odd_lines(block_ * product_stride_));
  }

  void pack(const float* weights, Pages& scratch) const {
    constexpr int64_t kTaps = 9;
    const int64_t stride = odd_lines(matrix_.segment_length * matrix_.widest_panel());
    float* const taps = scratch.reserve<float>((kTaps + positions_) * stride);
    float* const transformed = taps + kTaps * stride;
    for (int64_t panel = 0; panel < matrix_.panels(); ++panel) {
      gather_panel(layer_, weights, matrix_, panel, taps);
      transform_weights(scheme_, taps, matrix_.segment_length * matrix_.width_of(panel), transformed, stride);
      for (int64_t position = 0; position < positions_; ++position) {
        pack_panel(matrix_at(position), panel, transformed + position * stride, matrix_.width_of(panel), 1);
      }
    }
    for (int64_t position = 0; matrix_.int16 && position < positions_; ++position) {
      for (float& scale : std::span(matrix_at(position).column_scales(), matrix_.padded_columns))
        scale /= shrinkage_[position];
    }
  }

  // Together, one phase writes a block and reads the next, and another multiplies.
  int64_t phases(int64_t images, int shares) const {
    return works_together(images, shares) ? 2 * divide_up(images * tiles_, block_) + 1 : 1;
  }

  void run(const Turn& turn) const {
    const int64_t total = turn.images() * tiles_;
    const bool together = works_together(turn.images(), turn.shares);
    const auto is_due = [&](int64_t phase) { return !together || phase == turn.phase; };
    const Span tiles = together ? Span{0, total} : turn.share(total);
    const auto own = [&](int64_t count) { return together ? turn.share(count) : Span{0, count}; };

    float* const scales = together ? turn.shared : turn.scratch.work.reserve<float>(block_floats());
    float* const memory = scales + odd_lines(block_);
    const int64_t blocks = divide_up(tiles.size(), block_);
    const int64_t largest = divide_up(tiles.size(), std::max<int64_t>(blocks, 1));
    const Tiles inputs{memory, input_stride_, odd_lines(largest * input_stride_)};
    const Tiles products{memory + positions_ * inputs.position_stride, product_stride_,
                         odd_lines(largest * product_stride_)};
    turn.scratch.pointers.resize(largest);
    for (int64_t tile = 0; tile < largest; ++tile)
      turn.scratch.pointers[tile] = inputs.data + tile * inputs.tile_stride;

    float* const ready = turn.scratch.operands.reserve<float>(matrix_.scratch_floats(largest));
    std::optional<RowRing> ring;
    for (int64_t i = 0; i < blocks; ++i) {
      const Span block = tiles.part(i, blocks);
      if (is_due(2 * i)) {
        if (!ring) ring.emplace(layer_, geometry(), turn);
        read(block.begin, own(block.size()), *ring, inputs, scales + own(block.size()).begin);
      }
      const Span products_due = is_due(2 * i + 1) ? own(positions_ * matrix_.panels()) : Span{0, 0};
      for_each_run(products_due, matrix_.panels(), [&](int64_t position, Span panels) {
        const Rows rows{turn.scratch.pointers.data(), block.size(), position * inputs.position_stride};
        multiply(make_ready(rows, matrix_, ready, matrix_.int16 ? scales : nullptr), matrix_at(position), panels.begin,
                 panels.end,
                 {products.data + position * products.position_stride + matrix_.start_of(panels.begin),
                  products.tile_stride});
      });
      if (is_due(2 * i + 2)) write(block.begin, own(block.size()), products, turn);
    }
  }

 private:
  static constexpr size_t kMaxPositions = size_t{kMaxTileSide} * kMaxTileSide;
  // Weights up to this size stay in a cache from one block to the next.
  static constexpr int64_t kNearBytes = 2 << 20;
  // Tiles in a block: few keep it in the cache, and many spread the cost of fetching the weights.
  static constexpr int64_t kNearBlock = 18;
  static constexpr int64_t kFarBlock = 66;
  static constexpr int64_t kPairedBlock = 64;
  static constexpr int64_t kFewTiles = 4;

  // Only long rows would compete for the same cache sets.
  static int64_t stride_for(int64_t floats) {
    constexpr int64_t kLong = 256;
    return floats >= kLong ? odd_lines(floats) : round_up(floats, current_target().lanes);
  }

  // With few tiles each, members would all fetch all the weights; they work on each block together instead.
  bool works_together(int64_t images, int shares) const {
    return shares > 1 && images * tiles_ < shares * (weight_bytes_ > kNearBytes ? block_ : kFewTiles);
  }

  PackedMatrix matrix_at(int64_t position) const {
    PackedMatrix matrix = matrix_;
    matrix.data += position * matrix_.floats();
    return matrix;
  }

  RowRing::Geometry geometry() const {
    return {.height = (tiles_down_ - 1) * sides_.step + sides_.input,
            .width = (tiles_across_ - 1) * sides_.step + sides_.input,
            .slots = sides_.input,
            .reads_exactly = false};
  }

  // Calls visit(plane, row of tiles, run across it, its transformed tiles) over part of the block that starts at
  // `first`.
  template <class Visit>
  void for_each_row(int64_t first, Span part, Tiles tiles, const Visit& visit) const {
    tiles.data += part.begin * tiles.tile_stride;
    for_each_run({first + part.begin, first + part.end}, tiles_across_, [&](int64_t line, Span run) {
      visit(line / tiles_down_, line % tiles_down_, run, tiles);
      tiles.data += run.size() * tiles.tile_stride;
    });
  }

  void read(int64_t first, Span part, RowRing& ring, const Tiles& inputs, float* scales) const {
    for_each_row(first, part, inputs, [&](int64_t plane, int64_t row, Span run, const Tiles& to) {
      InputTiles from{.rows = {}, .channels = matrix_.segment_length, .count = run.size()};
      // As int16, a row of tiles is scaled by its largest pixel, so that the transform can round as it goes.
      float square = 0;
      for (int y = 0; y < sides_.input; ++y) {
        const float* pixels = ring.row(plane, row * sides_.step + y);
        from.rows[y] = pixels + run.begin * sides_.step * from.channels;
        const float own = matrix_.int16 ? ring.largest_square(pixels) : 0;
        if (own > square || std::isnan(own)) square = own;
      }
      std::array<float, kMaxPositions> gains;
      if (matrix_.int16) {
        const float scale = std::sqrt(square + kTiny) / kRowNorm;
        scales = std::fill_n(scales, run.size(), scale);
        std::ranges::transform(shrinkage_, gains.begin(),
                               [gain = 1 / scale](float shrinkage) { return gain * shrinkage; });
        from.gains = gains.data();
      }
      transform_input(scheme_, from, to);
    });
  }

  void write(int64_t first, Span part, const Tiles& products, const Turn& turn) const {
    const Map& result = layer_.result;
    const int64_t planes = layer_.planes_per_image();
    const int64_t height = layer_.plane_height();
    for_each_row(first, part, products, [&](int64_t plane, int64_t row, Span run, const Tiles& from) {
      const Frame& frame = turn.frames[plane / planes];
      const int64_t top = row * sides_.output;
      const int64_t left = run.begin * sides_.output;
      const int64_t corner = (plane % planes * height + top) * result.width + left;
      transform_output(scheme_, from,
                       {.pixels = result.pixel(frame, corner),
                        .ending = layer_.ending(frame, corner, 0),
                        .row_stride = result.width * result.channels,
                        .channels = result.channels,
                        .height = height - top,
                        .width = std::min(run.end * sides_.output, result.width) - left});
    });
  }

  Convolution layer_;
  Scheme scheme_;
  TileSides sides_;
  int64_t positions_;
  int64_t tiles_down_;
  int64_t tiles_across_;
  // Of an image.
  int64_t tiles_;
  PackedMatrix matrix_;
  int64_t input_stride_;
  int64_t product_stride_;
  int64_t weight_bytes_;
  std::array<float, kMaxPositions> shrinkage_{};
  int64_t block_;
};

}  // namespace

ConvolutionLayer winograd_convolution(const Convolution& convolution, Scheme scheme, Pool& pool) {
  const auto layer = std::make_shared<const Winograd>(convolution, scheme, pool);
  return {.run = [layer](const Turn& turn) { layer->run(turn); },
          .pack = [layer](const float* weights, Pages& scratch) { layer->pack(weights, scratch); },
          .method = layer->is_int16() ? "Winograd, int16" : "Winograd",
          .shared_floats = layer->block_floats(),
          .phases = [layer](int64_t images, int shares) { return layer->phases(images, shares); }};
}

}  // namespace ddim::cpu
