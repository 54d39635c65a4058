#include "backends/cuda/map_passes.h"

#include <ATen/ops/empty.h>

#include "backends/cuda/driver.h"

namespace ddim::cuda {
namespace {

int size_of(const at::Tensor& tensor, int axis) { return c10::checked_convert<int>(tensor.size(axis), "int"); }

int pixels_of(const at::Tensor& map) { return c10::checked_convert<int>(map.size(1) * map.size(2), "int"); }

int divide_up(int value, int unit) { return (value + unit - 1) / unit; }

Map described(const at::Tensor& map) {
  if (!map.defined()) return {};
  // The stride of an axis of length 1 means nothing, and may be odd.
  const auto stride = [&](int axis) { return map.size(axis) > 1 ? map.stride(axis) : 0; };
  return {map.data_ptr(), stride(0), stride(map.size(2) > 1 ? 2 : 1), size_of(map, 3)};
}

ChannelValues channel_values(const at::Tensor& values) {
  return values.defined() ? ChannelValues{values.const_data_ptr<float>(), values.stride(0)} : ChannelValues{};
}

int channels_at_once(std::span<const Map> maps) {
  constexpr uintptr_t kAccessBytes = 16;
  const bool wide = std::ranges::all_of(maps, [](const Map& map) {
    return map.channels % kWide == 0 && map.pixel_stride % kWide == 0 && map.image_stride % kWide == 0 &&
           reinterpret_cast<uintptr_t>(map.data) % kAccessBytes == 0;
  });
  return wide ? kWide : 1;
}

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

void launch(const at::Tensor& map, int at_once, const decltype(Launch::arguments)& arguments) {
  const Storage storage = map.scalar_type() == at::kHalf       ? Storage::kFloat16
                          : map.scalar_type() == at::kBFloat16 ? Storage::kBfloat16
                                                               : Storage::kFloat32;
  driver_for(map.device().type())->launch({storage, at_once, arguments});
}

at::Tensor floats_beside(const at::Tensor& map, at::IntArrayRef shape) {
  return at::empty(shape, map.options().dtype(at::kFloat));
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
  at::Tensor moments;
  if (ending.takes_moments) {
    moments = floats_beside(result, {result.size(0), job.tiling.slices, result.size(3), 2});
    job.moments = moments.data_ptr<float>();
  }
  launch(result, at_once, job);
  return moments;
}

// The scales, and then the shifts.
at::Tensor group_scales(const Reading& reading, int channels) {
  const at::Tensor& first = reading.parts[0];
  at::Tensor both = floats_beside(first, {2, first.size(0), channels});
  GroupScales job{.images = size_of(first, 0),
                  .pixels = pixels_of(first),
                  .slices = size_of(reading.moments[0], 1),
                  .channels = channels,
                  .groups = static_cast<int>(reading.norm.groups),
                  .eps = reading.norm.eps,
                  .scale = channel_values(reading.scale),
                  .shift = channel_values(reading.shift),
                  .scales = both[0].data_ptr<float>(),
                  .shifts = both[1].data_ptr<float>()};
  for (size_t i = 0; i < reading.parts.size(); ++i)
    job.parts.at(i) = {reading.moments[i].const_data_ptr<float>(), size_of(reading.parts[i], 3)};
  launch(first, 1, job);
  return both;
}

}  // namespace

bool is_map(const at::Tensor& tensor) {
  const bool even = tensor.size(1) == 1 || tensor.size(2) == 1 || tensor.stride(1) == tensor.size(2) * tensor.stride(2);
  return even && (tensor.size(3) == 1 || tensor.stride(3) == 1);
}

at::Tensor finish(const at::Tensor& from, const Ending& ending, const at::Tensor& to) {
  return launch_finish(from, ending, to, /*writes=*/true);
}

at::Tensor moments_of(const at::Tensor& map) {
  return launch_finish(map, {.takes_moments = true}, map, /*writes=*/false);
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
              .pad_top = static_cast<int>(down.pad_before),
              .pad_left = static_cast<int>(across.pad_before),
              .padded_width = size_of(result, 2),
              .to = described(result)};
  int joined = 0;
  for (size_t i = 0; i < reading.parts.size(); ++i) joined += (job.parts.at(i) = described(reading.parts[i])).channels;
  const int at_once = std::min(channels_at_once(job.parts), channels_at_once({&job.to, 1}));
  job.tiling = tiling_of(result, at_once);

  at::Tensor scales;
  if (reading.norm.over == graph::Norm::Over::kGroups) {
    scales = group_scales(reading, joined);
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
