// Every operator runs as the CPU's, on the memory behind its tensors.

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <torch/library.h>

#include <cstring>

#include "backends/cuda/simulated/memory.h"
#include "graph/interpreter.h"

namespace ddim::simulated {
namespace {

using at::Tensor;
using Stack = std::vector<c10::IValue>;

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

bool is_here(const Tensor& tensor) { return tensor.defined() && tensor.device().type() == kType; }

at::Device with_index(std::optional<at::Device> device) {
  return device && device->has_index() ? *device : at::Device(kType, current_index());
}

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
             std::optional<at::Device> device, std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard guard(with_index(device));
  return at::detail::empty_generic(sizes, allocator(), kKeys, c10::dtype_or_default(type), format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                     std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                     std::optional<bool> /*pinned*/) {
  const c10::DeviceGuard guard(with_index(device));
  return at::detail::empty_strided_generic(sizes, strides, allocator(), kKeys, c10::dtype_or_default(type));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the dispatcher demands this signature.
const Tensor& resize_in_place(const Tensor& self, at::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  if (self.sizes() == sizes) return self;
  const Tensor fresh = empty(sizes, self.scalar_type(), {}, self.device(), {}, format);
  TORCH_CHECK(self.numel() == 0 || self.numel() >= fresh.numel(), "sim cannot enlarge a tensor that holds values");
  c10::TensorImpl* impl = self.unsafeGetTensorImpl();
  if (self.numel() == 0) impl->set_storage_keep_dtype(fresh.storage());
  impl->set_sizes_and_strides(sizes, fresh.strides(), self.numel() == 0 ? 0 : self.storage_offset());
  return self;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

// As in CUDA, a copy to or from the host waits unless it is asked not to and the host's memory is pinned.
Tensor& copy(Tensor& self, const Tensor& from, bool non_blocking) {
  const at::DisableRecordFunctionGuard unheard;
  if (is_here(self) && is_here(from)) {
    start("copy_", [to = host_view(self), source = host_view(from)] { to.copy_(source); });
    return self;
  }
  refuse_if_recording("a copy to or from the host");
  note(Event::kCopy, is_here(self) ? "in" : "out");
  const Tensor& host = is_here(self) ? from : self;
  if (is_here(self)) {
    host_view(self).copy_(from);
  } else {
    deliver_at_next_wait([self, values = host_view(from).clone()] {
      const c10::InferenceMode inference;
      self.copy_(values);
    });
  }
  const bool is_one_transfer = host.is_contiguous() && self.scalar_type() == from.scalar_type();
  if (!non_blocking || !is_one_transfer || !is_pinned(host.const_data_ptr())) wait("copy");
  return self;
}

c10::IValue with_tensors(const c10::IValue& value, const std::function<Tensor(const Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  const c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, with_tensors(list.get(i), change));
  return list;
}

// As in CUDA, a bare number may stay on the host, and so may indices, at the cost of a wait.
at::Device common_device(const c10::OperatorHandle& op, const Stack& arguments) {
  std::optional<at::Device> device;
  for (const Tensor& tensor : graph::tensors_in(arguments)) {
    if (tensor.is_cpu() && tensor.dim() == 0) continue;
    if (tensor.is_cpu() && op.schema().name() == "aten::index") {
      wait("indices from the host");
      continue;
    }
    TORCH_CHECK(is_here(tensor) && tensor.device() == device.value_or(tensor.device()),
                "Expected all tensors to be on the same device, in ", op.schema().name());
    device = tensor.device();
  }
  return with_index(device);
}

// A GPU sums 16-bit products in float32.
Stack call_on_cpu(const c10::OperatorHandle& op, Stack stack) {
  const at::DisableRecordFunctionGuard unheard;
  const std::string& name = op.schema().name();
  const bool widens = name.ends_with("convolution") || name == "aten::scaled_dot_product_attention";
  const at::ScalarType type = widens ? stack[0].toTensor().scalar_type() : at::kFloat;
  for (c10::IValue& value : stack) {
    if (widens && value.isTensor() && value.toTensor().defined() && value.toTensor().is_floating_point()) {
      TORCH_CHECK(value.toTensor().scalar_type() == type, "the operands of ", name, " differ in type");
      value = value.toTensor().to(at::kFloat);
    }
  }
  op.callBoxed(stack);
  if (widens) stack[0] = stack[0].toTensor().to(type);
  return stack;
}

Tensor view_like(const Tensor& host, const Tensor& base) {
  Tensor view = at::detail::make_tensor<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(base.storage()),
                                                         base.key_set(), host.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
  return view;
}

void run_on_cpu(const c10::OperatorHandle& op, Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const Stack arguments = torch::jit::pop(*stack, schema.arguments().size());
  const at::Device device = common_device(op, arguments);
  const c10::DeviceGuard guard(device);
  const bool is_index = schema.name() == "aten::index";
  if (op.hasTag(at::Tag::data_dependent_output) || (op.hasTag(at::Tag::dynamic_output_shape) && !is_index))
    wait(schema.name());

  // Each tensor on the device, and what the CPU gets in its place. An empty one may be an `out` that it will enlarge.
  std::vector<std::pair<Tensor, Tensor>> pairs;
  Stack on_host;
  for (size_t i = 0; i < arguments.size(); ++i) {
    on_host.push_back(
        arguments[i].isDevice() ? at::Device(at::kCPU) : with_tensors(arguments[i], [&](const Tensor& tensor) {
          if (!is_here(tensor)) return tensor;
          const bool may_grow = schema.arguments()[i].is_out() && tensor.numel() == 0;
          return pairs.emplace_back(tensor, may_grow ? at::empty({0}, tensor.scalar_type()) : host_view(tensor)).second;
        }));
  }
  const Stack results = call_on_cpu(op, on_host);

  std::vector<Tensor> destinations;
  bool computes = schema.is_mutable();
  for (const c10::IValue& result : results) {
    stack->push_back(with_tensors(result, [&](const Tensor& host) {
      Tensor& destination = destinations.emplace_back();
      for (const auto& [own, stand_in] : pairs) {
        if (host.is_same(stand_in) && own.numel() == 0)
          destination = host_view(resize_in_place(own, host.sizes(), {})).copy_(host);
        if (host.is_same(stand_in) && !destination.defined()) {
          // Some of the CPU's operators give their `out` other strides.
          own.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides());
        }
        if (host.is_same(stand_in)) return own;
        if (host.is_alias_of(stand_in)) return view_like(host, own);
      }
      computes = true;
      Tensor made = at::empty_like(host, host.options().device(device));
      destination = host_view(made).copy_(host);
      return made;
    }));
  }
  if (!computes) return;
  start(schema.name(), [op, on_host, destinations, is_first = std::make_shared<bool>(true)] {
    if (std::exchange(*is_first, false)) return;
    const std::vector<Tensor> again = graph::tensors_in(call_on_cpu(op, on_host));
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (destinations[i].defined()) destinations[i].copy_(again[i]);
    }
  });
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize_in_place);
  library.impl("copy_", copy);
  // For a device that it does not know, LibTorch would spell these out in other operators, or refuse them.
  for (const char* name :
       {"convolution", "_convolution", "native_group_norm", "native_layer_norm", "scaled_dot_product_attention"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

}  // namespace
}  // namespace ddim::simulated
