#include "backends/cuda/recorded_call.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <bit>

#include "backends/cuda/batching.h"
#include "backends/cuda/driver.h"
#include "base/transfer.h"
#include "ddim/base/error.h"
#include "graph/interpreter.h"

namespace ddim::cuda {
namespace {

thread_local bool has_touched_host = false;

std::unique_ptr<at::ObserverContext> note_touch(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  const auto op = c10::Dispatcher::singleton().findSchema({function.name(), function.overload_name()});
  const auto stack = function.inputs();
  const std::vector<at::Tensor> tensors = graph::tensors_in(stack.slice(stack.size() - function.num_inputs()));
  if (!op || std::ranges::all_of(tensors, &at::Tensor::is_cpu)) return nullptr;
  // These two have the tag for some arguments alone, with which they call an operator that has it too.
  const bool may_not = name == "aten::index" || name == "aten::one_hot";
  has_touched_host |= name == "aten::copy_" ? std::ranges::any_of(tensors, &at::Tensor::is_cpu)
                                            : !may_not && (op->hasTag(at::Tag::data_dependent_output) ||
                                                           op->hasTag(at::Tag::dynamic_output_shape));
  return nullptr;
}

// Finding this out by trying to record would leave CUDA in a bad state.
bool touches_host(const std::function<void()>& work) {
  has_touched_host = false;
  const at::CallbackHandle handle = at::addThreadLocalCallback(
      at::RecordFunctionCallback(note_touch).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
  const auto stop = c10::make_scope_exit([&] { at::removeCallback(handle); });
  work();
  return has_touched_host;
}

// Spare rows get valid inputs too: a label out of range would stop the device.
at::Tensor buffer_for(const at::Tensor& batch, int64_t capacity) {
  at::Tensor buffer = empty_batch_like(batch, capacity, batch.scalar_type());
  buffer.copy_(batch.narrow(0, 0, 1));
  buffer.narrow(0, 0, batch.size(0)).copy_(batch);
  return buffer;
}

}  // namespace

int64_t RecordedCall::capacity_for(int64_t images) {
  const auto unit = static_cast<int64_t>(std::max<uint64_t>(std::bit_floor(static_cast<uint64_t>(images)) / 16, 1));
  return round_up(images, unit);
}

RecordedCall::RecordedCall(const Program& program, at::Device device, const std::vector<at::Tensor>& inputs,
                           const Binding& binding)
    : capacity_(capacity_for(inputs[0].size(0))), inputs_(inputs.size()) {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (program.call_reads(i)) inputs_[i] = buffer_for(on_device(inputs[i].contiguous(), device), capacity_);
  }
  for (const auto& [value, batch] : binding.by_request) by_request_[value] = buffer_for(batch, capacity_);
  replay_ = [this, &program] { answers_ = program.run_call(inputs_, by_request_, capacity_); };
  // This is also the warm-up, in which cuDNN chooses its algorithms.
  is_recorded_ = !touches_host(replay_);
  if (!is_recorded_) return;
  const at::Tensor expected = answers_.cpu().nan_to_num(0, 0, 0);
  replay_ = driver_for(device.type())->record(replay_);
  replay_();
  if (!(answers_.cpu().nan_to_num(0, 0, 0).sub(expected).norm().item<double>() <=
        1e-2 * expected.norm().item<double>()))
    throw Error("a replay of the model's launches differs from the launches themselves; use `engine` libtorch");
}

at::Tensor RecordedCall::operator()(const std::vector<at::Tensor>& inputs,
                                    const std::shared_ptr<const Binding>& binding) {
  const int64_t images = inputs[0].size(0);
  const bool is_loaded = loaded_.lock() == binding;
  loaded_.reset();
  for (size_t i = 0; i < (is_loaded ? binding->first_fixed : inputs.size()); ++i) {
    if (!inputs_.at(i).defined()) continue;
    const at::Tensor rows = inputs_[i].narrow(0, 0, images);
    TORCH_CHECK(inputs[i].scalar_type() == rows.scalar_type() && inputs[i].sizes() == rows.sizes(),
                "an input differs in type or shape from the one that the model was compiled for");
    start_copy(inputs[i], rows);
  }
  if (!is_loaded) {
    for (const auto& [value, batch] : binding->by_request) by_request_.at(value).narrow(0, 0, images).copy_(batch);
  }
  loaded_ = binding;
  replay_();
  return answers_.narrow(0, 0, images).clone();
}

}  // namespace ddim::cuda
