#include "backends/cpu/placement.h"

#include <ATen/ops/from_blob.h>
#include <fmt/ranges.h>

#include "backends/cpu/aten_layer.h"
#include "backends/cpu/layers/elementwise.h"

namespace ddim::cpu {

using graph::Layout;
using graph::Value;

namespace {

int64_t bytes_of(const Shape& shape, at::ScalarType type) {
  return graph::element_count(shape) * static_cast<int64_t>(at::elementSize(type));
}

}  // namespace

at::Tensor Slot::in(const Frame& frame) const {
  return at::from_blob(address.in<std::byte>(frame) + bytes_of({layout.offset}, type), layout.sizes, layout.strides,
                       at::TensorOptions(type));
}

Place Placement::allocate(const Layout& layout, at::ScalarType type) {
  const Arena::Lease lease = arena_.lease(bytes_of(layout.sizes, type));
  return {{{.bytes = *lease}, layout, type}, lease};
}

Place Placement::constant(const at::Tensor& tensor) {
  const Shape shape = tensor.sizes().vec();
  float* memory = constants_.take(divide_up(bytes_of(shape, tensor.scalar_type()), sizeof(float)));
  const Place place{{{.space = Address::Space::kFixed, .fixed = reinterpret_cast<std::byte*>(memory)},
                     shape.size() == 4 ? Layout::channels_last(shape) : Layout::contiguous(shape),
                     tensor.scalar_type()}};
  place.in({}).copy_(tensor);
  return place;
}

const Place& Placement::of(Value value) {
  if (const auto known = places_.find(value); known != places_.end()) return known->second;
  return places_[value] = constant(std::get<graph::Constant>(graph_[value].op).tensor);
}

void Placement::emit(Task task) {
  task.in_use = arena_.in_use();
  routine_.tasks.push_back(std::move(task));
}

void Placement::copy(const Slot& from, const Slot& to) {
  const Shape& shape = to.layout.sizes;
  if (graph::element_count(shape) == 0) return;
  const bool native = from.type == at::kFloat && to.type == at::kFloat;
  emit(
      {fmt::format("copy -> {}", fmt::join(shape, "x")), 0, native,
       native ? activation_layer(from.array(), {}, to.array()) : aten_layer({graph::Input{0}, {}, shape}, {from}, to)});
}

Slot Placement::keep(const Slot& result, Address::Space space) {
  const Layout& layout = result.layout;
  Slot kept{{space, routine_.kept_bytes}, Layout::dense(layout.sizes, layout.axis_order()), result.type};
  routine_.kept_bytes += round_up(bytes_of(layout.sizes, result.type), kCacheLine);
  copy(result, kept);
  return kept;
}

Place Placement::laid_out(const Place& place, const Layout& layout) {
  if (Layout{place.layout.sizes, place.layout.strides}.same_places(layout)) return place;
  Place moved = allocate(layout, place.type);
  copy(place, moved);
  return moved;
}

Place Placement::as_map(Value value) {
  const Place& place = of(value);
  const auto& [sizes, strides, offset] = place.layout;
  const bool even = sizes.size() == 3 || sizes[2] == 1 || sizes[3] == 1 || strides[2] == sizes[3] * strides[3];
  if (even && (sizes[1] == 1 || strides[1] == 1)) return place;
  Place moved = laid_out(place, Layout::channels_last(sizes));
  // Its other users are likely to want it this way too.
  if (graph_[value].varies == graph::Varies::kByImage) set(value, moved);
  return moved;
}

int64_t Placement::frame_bytes() const {
  constexpr int64_t kFloat = sizeof(float);
  return odd_lines(arena_.bytes() / kFloat) * kFloat;
}

}  // namespace ddim::cpu
