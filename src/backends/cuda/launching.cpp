#include "backends/cuda/launching.h"

#include <ATen/ops/empty.h>

#include "backends/cuda/driver.h"

namespace ddim::cuda {

int size_of(const at::Tensor& tensor, int axis) { return c10::checked_convert<int>(tensor.size(axis), "int"); }

int64_t stride_of(const at::Tensor& tensor, int axis) { return tensor.size(axis) > 1 ? tensor.stride(axis) : 0; }

Map described(const at::Tensor& map) {
  if (!map.defined()) return {};
  return {map.data_ptr(), stride_of(map, 0), stride_of(map, map.size(2) > 1 ? 2 : 1), size_of(map, 3)};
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

at::Tensor floats_beside(const at::Tensor& map, at::IntArrayRef shape) {
  return at::empty(shape, map.options().dtype(at::kFloat));
}

at::Tensor room_for_moments(const at::Tensor& map, int slices) {
  return floats_beside(map, {map.size(0), slices, map.size(3), sizeof(Moments) / sizeof(float)});
}

Moments* moments_in(const at::Tensor& moments) {
  return moments.defined() ? static_cast<Moments*>(moments.data_ptr()) : nullptr;
}

void launch(const at::Tensor& map, int at_once, const decltype(Launch::arguments)& arguments) {
  const Storage storage = map.scalar_type() == at::kHalf       ? Storage::kFloat16
                          : map.scalar_type() == at::kBFloat16 ? Storage::kBfloat16
                                                               : Storage::kFloat32;
  driver_for(map.device().type())->launch({storage, at_once, arguments});
}

}  // namespace ddim::cuda
