#include "graph/tensor_ledger.h"

#include <ATen/ops/zeros.h>

#include "ddim/base/error.h"
#include "graph/builder.h"

namespace ddim::graph {
namespace {

Layout layout_of(const at::Tensor& tensor) {
  return {tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset()};
}

int64_t capacity_of(const at::Tensor& tensor) {
  return static_cast<int64_t>(tensor.storage().nbytes() / tensor.element_size());
}

[[noreturn]] void refuse_moving_view() { throw Error("it changes or rereads memory at a place that an input decides"); }

}  // namespace

TensorLedger::Memory& TensorLedger::memory_of(const at::Tensor& tensor) {
  if (!tensor.has_storage() || tensor.is_quantized()) throw Error("it uses quantised, sparse or oneDNN tensors");
  const c10::Storage& storage = tensor.storage();
  return memories_.try_emplace(storage.unsafeGetStorageImpl(), Memory{storage.getWeakStorageImpl()}).first->second;
}

bool TensorLedger::moves(const at::Tensor& tensor) const {
  const auto known = tensors_.find(tensor.unsafeGetTensorImpl());
  return known != tensors_.end() && known->second.moves;
}

bool TensorLedger::varies(const at::Tensor& tensor) {
  const Memory& memory = memory_of(tensor);
  // TorchScript can make a twin of a tensor without an operator.
  if (!tensors_.contains(tensor.unsafeGetTensorImpl()) &&
      std::ranges::any_of(memory.moving_views, [&](const Layout& view) { return view.same_places(layout_of(tensor)); }))
    refuse_moving_view();
  return !memory.writes.empty() || moves(tensor);
}

Value TensorLedger::add_constant(const at::Tensor& tensor) {
  // Weights stay as they are, but the network may yet overwrite what it made itself.
  if (!memory_of(tensor).created_in_this_run && tensor.dim() > 0) return Builder(graph_).constant(tensor);
  const at::Tensor copy = tensor.clone();
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) copy.unsafeGetTensorImpl()->set_wrapped_number(true);
  return Builder(graph_).constant(copy);
}

// Rebuilds a tensor whose memory was written through some other view.
Value TensorLedger::replay_writes(const at::Tensor& tensor) {
  static const c10::OperatorHandle kScatter =
      c10::Dispatcher::singleton().findSchemaOrThrow("aten::as_strided_scatter", "");
  const Shape flat_shape{capacity_of(tensor)};
  Value flat = Builder(graph_).constant(at::zeros(flat_shape, tensor.scalar_type()));
  for (const auto& [value, layout] : memory_of(tensor).writes) {
    if (graph_[value].type != tensor.scalar_type())
      throw Error("it reads memory as one type after writing it as another");
    if (layout.is_contiguous() && element_count(layout.sizes) == flat_shape[0]) {
      flat = graph_.add({View{Layout::contiguous(flat_shape)}, {value}, flat_shape, tensor.scalar_type()});
      continue;
    }
    Call scatter{kScatter, {{}, {}, layout.sizes, layout.strides, layout.offset}, {{0, -1}, {1, -1}}};
    flat = graph_.add({std::move(scatter), {flat, value}, flat_shape, tensor.scalar_type()});
  }
  return graph_.add({View{layout_of(tensor)}, {flat}, tensor.sizes().vec(), tensor.scalar_type()});
}

Value TensorLedger::value_of(const at::Tensor& tensor) {
  if (!varies(tensor)) return add_constant(tensor);
  const auto known = tensors_.find(tensor.unsafeGetTensorImpl());
  if (known != tensors_.end() && known->second.version == memory_of(tensor).version()) return known->second.value;
  if (moves(tensor)) refuse_moving_view();
  const Value value = replay_writes(tensor);
  note_view(tensor, value);
  return value;
}

void TensorLedger::note_created(const at::Tensor& tensor, Value value) {
  memory_of(tensor).created_in_this_run = true;
  if (value != kAbsent) note_written(tensor, value);
}

void TensorLedger::note_view(const at::Tensor& tensor, Value value) {
  tensors_.insert_or_assign(tensor.unsafeGetTensorImpl(),
                            Known{decltype(Known::pin)(tensor.getIntrusivePtr()), value, memory_of(tensor).version()});
}

void TensorLedger::note_moving_view(const at::Tensor& tensor, Value value) {
  note_view(tensor, value);
  tensors_.at(tensor.unsafeGetTensorImpl()).moves = true;
  memory_of(tensor).moving_views.push_back(layout_of(tensor));
}

void TensorLedger::prepare_write(const at::Tensor& tensor, bool varying) {
  Memory& memory = memory_of(tensor);
  // TorchScript makes its scalar tensors without an operator.
  if (!memory.created_in_this_run && tensor.dim() > 0) throw Error("it keeps state between calls");
  if (moves(tensor)) refuse_moving_view();
  if (!varying) ++memory.constant_writes;
  if (varying && memory.writes.empty()) {
    const at::Tensor before = tensor.as_strided({capacity_of(tensor)}, {1}, 0).clone();
    memory.writes.emplace_back(Builder(graph_).constant(before), layout_of(before));
  }
}

void TensorLedger::note_written(const at::Tensor& tensor, Value value) {
  memory_of(tensor).writes.emplace_back(value, layout_of(tensor));
  note_view(tensor, value);
}

}  // namespace ddim::graph
