#pragma once

#include "backends/cuda/kernels/tiles.h"
#include "backends/cuda/nvidia/hopper.h"

// What the warps of the tiled convolution share. A multiprocessor runs one block of threads, which takes item after
// item. Each chunk of a tile goes through a stage of shared memory: the copy engine loads it with a rim of one pixel,
// three warps normalise and activate it there, and a warp group multiplies it by each tap's weights, starting at
// another pixel for each. Weights stream through slots of their own.
namespace ddim::cuda::hopper {

constexpr int kMaxStages = 12;
constexpr int kMaxSlots = 16;
constexpr int kRimmedWidth = kTileWidth + 2;
constexpr int kPieceBytes = 16;
constexpr int kPieces = kChunkBytes / kPieceBytes;
constexpr int kActivatingWarps = 3;
template <class T>
constexpr int kChunk = kChunkBytes / sizeof(T);
/// A stage ends with a chunk's scales and shifts for up to four images.
constexpr int kScaleRowBytes = 128;
constexpr int kScaleBytes = 4 * 2 * kScaleRowBytes;

/// How a warp group goes over a source's chunks, in pieces of shared memory.
struct Walk {
  /// Among all the sources'.
  int end_chunk;
  int taps;
  uint32_t line_pieces;
  /// Of each tap's first pixel.
  std::array<uint32_t, 9> offsets;
};

struct TilePlan {
  /// Each source as channels, columns, images and rows.
  std::array<CUtensorMap, kMaxSources> boxes;
  std::array<Walk, kMaxSources> walks;
  ConvolveTiles job;
  int items;
  /// Of one item.
  int chunks;
  int steps;
  /// How many of its chunks a warp group starts before the other may start an item.
  int lead;
  int stages;
  int stage_bytes;
  /// For each warp group.
  int slots;
};

constexpr bool has_rim(const ConvolveTiles::Source& source) {
  return source.taps != kCentreTap || source.first_scale >= 0;
}

/// A place in a ring of stages or slots, and whether it is in an odd lap.
struct Cursor {
  int index = 0;
  uint32_t lap = 0;

  DDIM_DEVICE void advance(int size) {
    if (++index < size) return;
    index = 0;
    lap ^= 1U;
  }

  DDIM_DEVICE void skip(int count, int size) {
    lap ^= static_cast<uint32_t>((index + count) / size) & 1U;
    index = (index + count) % size;
  }
};

/// The layout of shared memory: barriers, slots, stages.
struct Pipeline {
  static constexpr int kBarrierBytes = 1024;
  static_assert(8 * (3 * kMaxStages + 4 * kMaxSlots) <= kBarrierBytes);

  const TilePlan& plan;
  uint32_t base;

  DDIM_DEVICE Barrier barrier(int index) const { return {base + 8 * index}; }
  DDIM_DEVICE Barrier loaded(int stage) const { return barrier(stage); }
  DDIM_DEVICE Barrier activated(int stage) const { return barrier(kMaxStages + stage); }
  DDIM_DEVICE Barrier stage_used(int stage) const { return barrier(2 * kMaxStages + stage); }
  DDIM_DEVICE Barrier filled(int group, int slot) const { return barrier(3 * kMaxStages + group * kMaxSlots + slot); }
  DDIM_DEVICE Barrier slot_used(int group, int slot) const { return filled(2 + group, slot); }

  DDIM_DEVICE uint32_t slot(int group, int index) const {
    return base + kBarrierBytes + (group * plan.slots + index) * kStepBytes;
  }
  DDIM_DEVICE uint32_t stage(int index) const { return slot(2, 0) + index * plan.stage_bytes; }
  DDIM_DEVICE uint32_t scales(int index) const { return stage(index + 1) - kScaleBytes; }

  /// The items of a warp group are every so many, from its first.
  DDIM_DEVICE int first_item(int group) const {
    return blockIdx.x + (plan.job.tile.sharing == 1 ? group * gridDim.x : 0);
  }
  DDIM_DEVICE int item_stride() const { return plan.job.tile.sharing == 1 ? 2 * gridDim.x : gridDim.x; }
};

/// Neighbouring items read the same pixels, and so find them in the cache.
struct Item {
  DDIM_DEVICE Item(const ConvolveTiles& job, unsigned item, int group = 0) {
    const unsigned shares = job.blocks() >> (job.tile.sharing - 1);
    const unsigned across = job.tiles_across();
    const unsigned tiles = across * job.tiles_down();
    block = job.tile.sharing == 1 ? item % shares : item % shares * 2 + group;
    tile = item / shares % tiles;
    image = item / shares / tiles * job.tile.images;
    top = tile / across * job.tile.rows();
    left = tile % across * kTileWidth;
    phase = job.phases == 1 ? 0 : block % 4;
    channel = (job.phases == 1 ? block : block / 4) * kBlockChannels;
  }

  int block;
  /// Its place among an image's.
  int tile;
  int image;
  int top;
  int left;
  int phase;
  int channel;
};

}  // namespace ddim::cuda::hopper
