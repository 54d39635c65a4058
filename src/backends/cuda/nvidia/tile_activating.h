#pragma once

#include "backends/cuda/nvidia/tile_pipeline.h"

// The warps that normalise and activate a chunk where the copy engine has put it.
namespace ddim::cuda::hopper {

template <class Value>
DDIM_DEVICE Value& shared_at(uint32_t address) {
  return *static_cast<Value*>(__cvta_shared_to_generic(address));
}

/// The pieces of four lines. A piece of the next four has the same image, column and channels.
constexpr int kBandPieces = 4 * kRimmedWidth * kPieces;

/// Rewrites a piece of every fourth line, from `first` to `end`. A few at once hide the latencies.
template <class T, class Activate>
DDIM_DEVICE void activate_pieces(uint32_t pieces, uint32_t scales, int first, int end, float gain,
                                 const Activate& activate) {
  constexpr int kCount = kPieceBytes / sizeof(T);
  constexpr int kAtOnce = 3;
  constexpr int kStride = kBandPieces * kPieceBytes;
  Floats<kCount> scale = widened(shared_at<Packed<float, kCount>>(scales));
  Floats<kCount> shift = widened(shared_at<Packed<float, kCount>>(scales + kScaleRowBytes));
  DDIM_UNROLL
  for (int k = 0; k < kCount; ++k) {
    scale[k] *= gain;
    shift[k] *= gain;
  }
  DDIM_UNROLL_BY(1)
  for (int line = first; line < end; line += kAtOnce) {
    std::array<Packed<T, kCount>, kAtOnce> raw;
    DDIM_UNROLL
    for (int i = 0; i < kAtOnce; ++i) raw[i] = shared_at<Packed<T, kCount>>(pieces + min(line + i, end - 1) * kStride);
    DDIM_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      Floats<kCount> values = widened(raw[i]);
      DDIM_UNROLL
      for (int k = 0; k < kCount; ++k) {
        values[k] = activate(values[k] * scale[k] + shift[k]);
        if constexpr (std::is_same_v<T, float>) values[k] = rounded_to_tf32(values[k]);
      }
      raw[i] = narrowed<T, kCount>(values);
    }
    // Past the end, the last piece is written again, which spares a branch.
    DDIM_UNROLL
    for (int i = 0; i < kAtOnce; ++i) shared_at<Packed<T, kCount>>(pieces + min(line + i, end - 1) * kStride) = raw[i];
  }
}

/// What lies beyond a map's edges stays zero.
template <class T>
DDIM_DEVICE void activate_chunk(const Pipeline& pipeline, const Item& item, const ConvolveTiles::Source& source,
                                int first_channel, int stage, int piece) {
  const ConvolveTiles& job = pipeline.plan.job;
  const int log_images = job.tile.images / 2;
  const int pixel = piece / kPieces;
  const int line = pixel / kRimmedWidth;
  const int image = line & (job.tile.images - 1);
  const int channel = swizzled(pixel, piece % kPieces) * (kChunk<T> / kPieces);
  const int x = item.left - 1 + pixel % kRimmedWidth;
  const int y = item.top - 1 + (line >> log_images);
  if (item.image + image >= job.images || x < 0 || x >= source.width || first_channel + channel >= source.map.channels)
    return;
  const int first = y < 0 ? 1 : 0;
  const int rows = min(source.height, item.top + (job.tile.lines >> log_images) + 1) - y;
  const int end = (rows + (4 >> log_images) - 1) >> (2 - log_images);
  const uint32_t pieces = pipeline.stage(stage) + piece * kPieceBytes;
  const uint32_t scales = pipeline.scales(stage) + 2 * image * kScaleRowBytes + channel * sizeof(float);
  if (sizeof(T) == 2 && job.activation.kind == graph::Activation::Kind::kSilu) {
    activate_pieces<T>(pieces, scales, first, end, 0.5F, quick_silu_of_twice);
  } else {
    with_activation(job.activation,
                    [&](auto activate) { activate_pieces<T>(pieces, scales, first, end, 1, activate); });
  }
}

/// For `kActivatingWarps`. A thread takes two pieces of each band.
template <class T>
DDIM_DEVICE void activate_items(const Pipeline& pipeline, int thread) {
  const TilePlan& plan = pipeline.plan;
  const ConvolveTiles& job = plan.job;
  Cursor stage;
  for (int index = blockIdx.x; index < plan.items; index += gridDim.x) {
    const Item item(job, index);
    for (int i = 0; i < job.source_count; ++i) {
      const ConvolveTiles::Source& source = job.sources[i];
      for (int channel = 0; channel < source.map.channels; channel += kChunk<T>, stage.advance(plan.stages)) {
        pipeline.loaded(stage.index).wait(stage.lap);
        if (source.first_scale >= 0 && thread < kBandPieces / 2) {
          DDIM_UNROLL_BY(1)
          for (unsigned piece = thread; piece < kBandPieces; piece += kBandPieces / 2)
            activate_chunk<T>(pipeline, item, source, channel, stage.index, piece);
          publish_writes();
        }
        __syncwarp();
        pipeline.activated(stage.index).arrive_if(thread % kWarp == 0);
      }
    }
  }
}

}  // namespace ddim::cuda::hopper
