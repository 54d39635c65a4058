#pragma once

#include "backends/cuda/nvidia/tile_pipeline.h"

// The thread that drives the copy engine.
namespace ddim::cuda::hopper {

/// Of one warp group.
class WeightLoader {
 public:
  DDIM_DEVICE WeightLoader(const Pipeline& pipeline, int group)
      : pipeline_(pipeline), group_(group), index_(pipeline.first_item(group)) {}

  DDIM_DEVICE bool has_more() const { return index_ < pipeline_.plan.items; }

  DDIM_DEVICE void fill_free_slots() {
    const TilePlan& plan = pipeline_.plan;
    while (has_more() && pipeline_.slot_used(group_, slot_.index).has_ended(slot_.lap ^ 1U)) {
      if (step_ == 0) {
        const int block = Item(plan.job, index_, group_).block;
        from_ = static_cast<const char*>(plan.job.weights) + int64_t{block} * plan.steps * kStepBytes;
      }
      const Barrier filled = pipeline_.filled(group_, slot_.index);
      filled.arrive_announcing(kStepBytes);
      start_copy(pipeline_.slot(group_, slot_.index), from_, kStepBytes, filled);
      from_ += kStepBytes;
      slot_.advance(plan.slots);
      if (++step_ < plan.steps) continue;
      step_ = 0;
      index_ += pipeline_.item_stride();
    }
  }

 private:
  const Pipeline& pipeline_;
  int group_;
  int index_;
  int step_ = 0;
  const char* from_ = nullptr;
  Cursor slot_;
};

template <class T>
DDIM_DEVICE void load_chunk(const Pipeline& pipeline, const Item& item, int source_index, int channel, int stage) {
  const ConvolveTiles& job = pipeline.plan.job;
  const ConvolveTiles::Source& source = job.sources[source_index];
  const int rim = has_rim(source) ? 1 : 0;
  const int box_bytes = (job.tile.lines + 2 * rim * job.tile.images) * (kTileWidth + 2 * rim) * kChunkBytes;
  const int scaled_images = source.first_scale < 0 ? 0 : min(job.tile.images, job.images - item.image);
  const int scale_bytes = min(kChunk<T>, source.map.channels - channel) * sizeof(float);
  const Barrier loaded = pipeline.loaded(stage);
  loaded.arrive_announcing(box_bytes + 2 * scaled_images * scale_bytes);
  start_box_copy(pipeline.stage(stage), pipeline.plan.boxes[source_index],
                 {channel, item.left - rim, item.image, item.top - rim}, loaded);
  DDIM_UNROLL_BY(1)
  for (int image = 0; image < scaled_images; ++image) {
    const int64_t first = (item.image + image) * job.scales.image_stride + source.first_scale + channel;
    const uint32_t to = pipeline.scales(stage) + 2 * image * kScaleRowBytes;
    start_copy(to, job.scales.data + first, scale_bytes, loaded);
    start_copy(to + kScaleRowBytes, job.shifts.data + first, scale_bytes, loaded);
  }
}

/// It never waits for one ring, since another may then be what the tensor cores lack.
template <class T>
DDIM_DEVICE void load_items(const Pipeline& pipeline) {
  const TilePlan& plan = pipeline.plan;
  const ConvolveTiles& job = plan.job;
  WeightLoader first(pipeline, 0);
  WeightLoader second(pipeline, 1);
  const auto load_weights = [&] {
    first.fill_free_slots();
    second.fill_free_slots();
  };
  for (int i = 0; i < job.source_count; ++i) prefetch(plan.boxes[i]);
  load_weights();
  cudaGridDependencySynchronize();
  Cursor stage;
  for (int index = blockIdx.x; index < plan.items; index += gridDim.x) {
    const Item item(job, index);
    for (int i = 0; i < job.source_count; ++i) {
      for (int channel = 0; channel < job.sources[i].map.channels; channel += kChunk<T>, stage.advance(plan.stages)) {
        do load_weights();
        while (!pipeline.stage_used(stage.index).has_ended(stage.lap ^ 1U));
        load_chunk<T>(pipeline, item, i, channel, stage.index);
      }
    }
  }
  while (first.has_more() || second.has_more()) load_weights();
}

}  // namespace ddim::cuda::hopper
