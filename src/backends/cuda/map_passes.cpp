#include "backends/cuda/map_passes.h"

#include <ATen/ops/empty.h>

#include <bit>

#include "backends/cuda/launching.h"

namespace ddim::cuda {
namespace {

int pixels_of(const at::Tensor& map) { return c10::checked_convert<int>(map.size(1) * map.size(2), "int"); }

// Enough blocks to fill a large GPU, while a slice is still worth a block and a group's slices are quick to add up.
int slices_for(int images, int pixels) {
  constexpr int kBlocks = 1024;
  constexpr int kMostSlices = 256;
  constexpr int kFewestPixels = 32;
  return std::min({divide_up(kBlocks, images), kMostSlices, divide_up(pixels, kFewestPixels)});
}

Tiling tiling_of(const at::Tensor& map, int at_once) {
  constexpr int kMostColumns = kBlockThreads / kWide;
  const int columns = size_of(map, 3) / at_once;
  const int chunks = divide_up(columns, kMostColumns);
  return {size_of(map, 0), pixels_of(map), slices_for(size_of(map, 0), pixels_of(map)), chunks,
          divide_up(columns, chunks)};
}

at::Tensor launch_finish(const at::Tensor& from, const Ending& ending, const at::Tensor& result, bool writes) {
  Finish job{.tiling = {},
             .from = described(from),
             .upsampled_width = ending.upsampled ? size_of(result, 2) : 0,
             .bias = channel_values(ending.bias),
             .residual = described(ending.residual),
             .residual_gain = ending.residual_gain,
             .to = described(result)};
  const int at_once = channels_at_once(std::array{job.from, job.residual, job.to});
  if (!writes) job.to.data = nullptr;
  job.tiling = tiling_of(result, at_once);
  at::Tensor moments = ending.takes_moments ? room_for_moments(result, job.tiling.slices) : at::Tensor();
  job.moments = moments_in(moments);
  launch(result, at_once, job);
  return moments;
}

}  // namespace

bool is_map(const at::Tensor& tensor) {
  const bool even = tensor.size(1) == 1 || tensor.size(2) == 1 || tensor.stride(1) == tensor.size(2) * tensor.stride(2);
  return even && (tensor.size(3) == 1 || tensor.stride(3) == 1);
}

bool is_wide(const at::Tensor& map) { return channels_at_once(std::array{described(map)}) == kWide; }

at::Tensor finish(const at::Tensor& from, const Ending& ending, const at::Tensor& to) {
  return launch_finish(from, ending, to, /*writes=*/true);
}

at::Tensor moments_of(const at::Tensor& map) {
  return launch_finish(map, {.takes_moments = true}, map, /*writes=*/false);
}

at::Tensor group_scales(const Reading& reading) {
  constexpr int64_t kMomentsForALane = 4;
  const at::Tensor& first = reading.parts[0];
  std::array<GroupScales::Part, kMaxParts> parts{};
  int channels = 0;
  int64_t entries = 0;
  for (size_t i = 0; i < reading.parts.size(); ++i) {
    const at::Tensor& moments = reading.moments[i];
    parts.at(i) = {moments_in(moments), size_of(moments, 1), size_of(moments, 2)};
    channels += size_of(moments, 2);
    entries += moments.size(1) * moments.size(2);
  }
  const int64_t lanes = std::max(channels, static_cast<int>(entries / kMomentsForALane)) / reading.norm.groups;
  at::Tensor both = floats_beside(first, {2, first.size(0), channels});
  launch(first, 1,
         GroupScales{.parts = parts,
                     .images = size_of(first, 0),
                     .lanes = static_cast<int>(std::bit_ceil(std::min<uint64_t>(lanes, kBlockThreads))),
                     .channels = channels,
                     .groups = static_cast<int>(reading.norm.groups),
                     .eps = reading.norm.eps,
                     .scale = channel_values(reading.scale),
                     .shift = channel_values(reading.shift),
                     .scales = both[0].data_ptr<float>(),
                     .shifts = both[1].data_ptr<float>()});
  return both;
}

at::Tensor prepare(const Reading& reading, int64_t channels, const graph::Window& padding) {
  const at::Tensor& first = reading.parts[0];
  const auto& [down, across] = padding;
  at::Tensor result = at::empty({first.size(0), first.size(1) + down.pad_before + down.pad_after,
                                 first.size(2) + across.pad_before + across.pad_after, channels},
                                first.options());
  Prepare job{.tiling = {},
              .scale = channel_values(reading.scale),
              .shift = channel_values(reading.shift),
              .activation = reading.activation,
              .height = size_of(first, 1),
              .width = size_of(first, 2),
              .padding = padding,
              .padded_width = size_of(result, 2),
              .to = described(result)};
  int joined = 0;
  for (size_t i = 0; i < reading.parts.size(); ++i) joined += (job.parts.at(i) = described(reading.parts[i])).channels;
  const int at_once = std::min(channels_at_once(job.parts), channels_at_once({&job.to, 1}));
  job.tiling = tiling_of(result, at_once);

  at::Tensor scales;
  if (reading.norm.over == graph::Norm::Over::kGroups) {
    scales = group_scales(reading);
    job.scale = channel_values(scales[0]);
    job.shift = channel_values(scales[1]);
  } else if (reading.norm.over == graph::Norm::Over::kPixel) {
    scales = floats_beside(first, {first.size(0), pixels_of(first), 2});
    job.pixel_scales = scales.const_data_ptr<float>();
    launch(first, at_once,
           PixelScales{job.parts, size_of(first, 0), pixels_of(first), joined, reading.norm, scales.data_ptr<float>()});
  }
  launch(result, at_once, job);
  return result;
}

}  // namespace ddim::cuda
