#pragma once

#include "backends/cuda/nvidia/tile_pipeline.h"

// The two warp groups that use the tensor cores. One runs ahead of the other, so that it writes a result and starts
// the next while the other multiplies.
namespace ddim::cuda::hopper {

/// A thread's share of an item: two neighbouring channels of two neighbouring pixels, in every line. Every fourth line
/// belongs to the same image, and such lines make a strand.
template <class T, int kLines>
class Share {
 public:
  DDIM_DEVICE Share(const ConvolveTiles& job, const Item& item, int thread)
      : job_(job),
        item_(item),
        channel_(item.channel + thread / kWarp * 16 + thread % kWarp / 4 * 2),
        x_(item.left + thread % 4 * 2),
        zoom_(job.phases == 1 ? 1 : 2),
        log_images_(job.tile.images / 2) {}

  std::array<float, 4 * kLines> sums;

  /// With the bias and the residual.
  DDIM_DEVICE void start() {
    std::array<Floats<2>, 4> biases;
    DDIM_UNROLL
    for (int strand = 0; strand < 4; ++strand) {
      DDIM_UNROLL
      for (int k = 0; k < 2; ++k) {
        const bool has_bias = job_.bias.data != nullptr && exists(strand, k);
        biases[strand][k] = has_bias ? job_.bias.data[image_of(strand) * job_.bias.image_stride + channel_ + k] : 0;
      }
    }
    if (job_.residual.data == nullptr) {
      DDIM_UNROLL
      for (int i = 0; i < 4 * kLines; ++i) sums[i] = biases[i / 4 % 4][i % 4 / 2];
      return;
    }
    // All the loads are in flight before the first is used.
    std::array<Pair, 2 * kLines> pairs{};
    DDIM_UNROLL
    for (int strand = 0; strand < 4; ++strand)
      for_each_pixel(job_.residual, strand, [&](int line, int i, Pair& pair) { pairs[2 * line + i] = pair; });
    DDIM_UNROLL
    for (int i = 0; i < 2 * kLines; ++i) {
      const Floats<2> values = widened(pairs[i]);
      DDIM_UNROLL
      for (int k = 0; k < 2; ++k) sum(i / 2, i % 2, k) = values[k] * job_.residual_gain + biases[i / 2 % 4][k];
    }
  }

  /// Writes the result and its moments. Sums are taken about an image's first value, so that a large mean does not
  /// swallow the variance.
  DDIM_DEVICE void finish() {
    Floats<2> origin{};
    Floats<2> total{};
    Floats<2> squares{};
    // In this order, an image's strands follow each other.
    DDIM_UNROLL
    for (int turn = 0; turn < 4; ++turn) {
      const int strand = turn % 2 * 2 + turn / 2;
      const int others = 3 >> log_images_;
      if ((turn & others) == 0) {
        DDIM_UNROLL
        for (int k = 0; k < 2; ++k) origin[k] = __shfl_sync(~0U, sum(strand, 0, k), 0, 4);
        total = squares = {};
      }
      for_each_pixel(job_.to, strand, [&](int line, int i, Pair& pair) {
        pair = narrowed<T, 2>({sum(line, i, 0), sum(line, i, 1)});
        DDIM_UNROLL
        for (int k = 0; k < 2; ++k) {
          const float distance = sum(line, i, k) - origin[k];
          total[k] += distance;
          squares[k] += distance * distance;
        }
      });
      if ((turn & others) == others && job_.moments != nullptr) write_moments(strand, origin, total, squares);
    }
  }

 private:
  using Pair = Packed<T, 2>;

  DDIM_DEVICE float& sum(int line, int pixel, int channel) { return sums[4 * line + 2 * channel + pixel]; }
  DDIM_DEVICE int image_of(int strand) const { return item_.image + (strand & (job_.tile.images - 1)); }
  DDIM_DEVICE bool exists(int strand, int k) const {
    return image_of(strand) < job_.images && channel_ + k < job_.to.channels;
  }

  template <class Use>
  DDIM_DEVICE void for_each_pixel(const Map& map, int strand, const Use& use) const {
    const int y = item_.top + (strand >> log_images_);
    const int rows_apart = 4 >> log_images_;
    const int lines = exists(strand, 0) ? (job_.height - y + rows_apart - 1) >> (2 - log_images_) : 0;
    const std::array counts{x_ < job_.width ? lines : 0, x_ + 1 < job_.width ? lines : 0};
    const int width = job_.width * zoom_;
    const int pixel = (y * zoom_ + item_.phase / 2) * width + x_ * zoom_ + item_.phase % 2;
    char* at = reinterpret_cast<char*>(&packed_at<T, 2>(map, image_of(strand), pixel, channel_));
    const int64_t across = map.pixel_stride * zoom_ * sizeof(T);
    const int64_t down = across * width * rows_apart;
    DDIM_UNROLL
    for (int n = 0; n < kLines / 4; ++n, at += down) {
      DDIM_UNROLL
      for (int i = 0; i < 2; ++i) {
        if (n < counts[i]) use(4 * n + strand, i, *reinterpret_cast<Pair*>(at + i * across));
      }
    }
  }

  static DDIM_DEVICE float across_line(float value) {
    value += __shfl_xor_sync(~0U, value, 1);
    return value + __shfl_xor_sync(~0U, value, 2);
  }

  DDIM_DEVICE void write_moments(int strand, const Floats<2>& origin, const Floats<2>& total,
                                 const Floats<2>& squares) const {
    const auto count = static_cast<float>(min(job_.tile.lines >> log_images_, job_.height - item_.top) *
                                          min(kTileWidth, job_.width - item_.left));
    const int64_t slice = int64_t{image_of(strand)} * job_.slices() + item_.tile * job_.phases + item_.phase;
    DDIM_UNROLL
    for (int k = 0; k < 2; ++k) {
      const float sum = across_line(total[k]);
      const float mean = __fdividef(sum, count);
      const Moments moments{count, origin[k] + mean, across_line(squares[k]) - sum * mean};
      if (x_ == item_.left && exists(strand, k)) job_.moments[slice * job_.to.channels + channel_ + k] = moments;
    }
  }

  const ConvolveTiles& job_;
  const Item& item_;
  int channel_;
  int x_;
  int zoom_;
  int log_images_;
};

/// Adds an item's products to the sums. Calls `let_other_start` after the first few chunks.
template <class T, size_t kCount, class Signal>
DDIM_DEVICE void multiply(const Pipeline& pipeline, int group, int phase, Cursor& stage, Cursor& slot,
                          std::array<float, kCount>& sums, const Signal& let_other_start) {
  constexpr uint32_t kProductPieces = 2;
  const TilePlan& plan = pipeline.plan;
  const bool speaks_for_warp = threadIdx.x % kWarp == 0;
  const uint32_t first_slot = pipeline.slot(group, 0) / kPieceBytes;
  const uint32_t phase_offset = (phase / 2 * kRimmedWidth * plan.job.tile.images + phase % 2) * kPieces;
  // What the step in flight reads is given back once the next has been started.
  Barrier held_slot{};
  Barrier held_stage{};
  const auto give_back = [&] {
    held_slot.arrive_if(speaks_for_warp && held_slot.address != 0);
    held_stage.arrive_if(speaks_for_warp && held_stage.address != 0);
    held_stage = {};
  };
  pin(sums);
  begin_products();
  // The compiler would wait for each product if it thought that a loop might have none.
  int chunk = 0;
  int source = 0;
  do {
    const Walk& walk = plan.walks[source];
    const uint32_t first_pixel = pipeline.stage(stage.index) / kPieceBytes + phase_offset;
    pipeline.activated(stage.index).wait(stage.lap);
    int tap = 0;
    DDIM_UNROLL_BY(1)
    do {
      const uint32_t pixels = first_pixel + walk.offsets[tap];
      const uint32_t weights = first_slot + slot.index * (kStepBytes / kPieceBytes);
      pipeline.filled(group, slot.index).wait(slot.lap);
      begin_products();
      DDIM_UNROLL
      for (uint32_t piece = 0; piece < kPieces; piece += kProductPieces)
        start_product<T>(sums, matrix_at(weights + piece, 8 * kPieces), matrix_at(pixels + piece, walk.line_pieces));
      commit_products();
      wait_for_products<1>();
      give_back();
      held_slot = pipeline.slot_used(group, slot.index);
      slot.advance(plan.slots);
    } while (++tap < walk.taps);
    held_stage = pipeline.stage_used(stage.index);
    stage.advance(plan.stages);
    if (++chunk == walk.end_chunk) ++source;
    if (chunk == plan.lead) let_other_start();
  } while (chunk < plan.chunks);
  wait_for_products<0>();
  pin(sums);
  give_back();
}

/// For a warp group.
template <class T, int kLines>
DDIM_DEVICE void sum_items(const Pipeline& pipeline, int group, int thread) {
  const TilePlan& plan = pipeline.plan;
  const bool takes_turns = plan.job.tile.sharing == 1;
  Cursor stage;
  Cursor slot;
  if (takes_turns && group == 1) stage.skip(plan.chunks, plan.stages);
  cudaGridDependencySynchronize();
  for (int index = pipeline.first_item(group); index < plan.items; index += pipeline.item_stride()) {
    const Item item(plan.job, index, group);
    Share<T, kLines> share(plan.job, item, thread);
    share.start();
    if (group == 1 || index != blockIdx.x) wait_at_gate(1 + group);
    const bool other_has_more = index + static_cast<int>(gridDim.x) < plan.items || (!takes_turns && group == 0);
    multiply<T>(pipeline, group, item.phase, stage, slot, share.sums, [&] {
      if (other_has_more) open_gate(2 - group);
    });
    share.finish();
    if (takes_turns) stage.skip(plan.chunks, plan.stages);
  }
}

}  // namespace ddim::cuda::hopper
