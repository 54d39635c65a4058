#include "graph/capture.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "base/aten_threads.h"
#include "base/mapped_memory.h"
#include "ddim/base/error.h"
#include "graph/builder.h"
#include "graph/interpreter.h"
#include "graph/tensor_ledger.h"

namespace ddim::graph {
namespace {

constexpr Value kMaxNodes = 1'000'000;

// Whether the operator wants only the shape or type of this argument.
bool ignores_values(const std::string& name, size_t argument) {
  if (argument == 0) return name.ends_with("_like") || name.starts_with("new_");
  return argument == 1 && (name.ends_with("_as") || name == "to");
}

bool asks_about_shape_or_type(const std::string& name) {
  return (name.starts_with("is_") && name != "is_nonzero") || name.starts_with("sym_") || name == "size" ||
         name == "stride" || name == "numel" || name == "dim" || name == "result_type";
}

c10::OperatorHandle operator_of(const at::RecordFunction& function) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(function.name(), function.overload_name());
}

bool holds_only_tensors(const c10::IValue& value) { return value.isTensor() || value.isNone() || value.isTensorList(); }

// Hears of every operator as it starts and ends, and records the outermost.
class Recorder {
 public:
  Recorder(Graph& graph, const Footprints& known) : ledger(graph), graph_(graph), known_(known) {}

  void on_start(const at::RecordFunction& function) {
    const bool outermost = depth_++ == 0;
    guarded([&] {
      if (outermost) begin(function);
      if (current_ && current_->varying && values_decide_shape(function))
        throw Error("a shape in it depends on a tensor's values");
    });
  }

  void on_end(const at::RecordFunction& function) {
    if (depth_ == 1) {
      guarded([&] { finish(function); });
      serial_.reset();
      current_.reset();
    }
    --depth_;
  }

  TensorLedger ledger;
  Footprints footprints;
  /// Of floats, after the first footprint.
  bool makes_whole_numbers = false;
  std::string failure;

 private:
  struct Current {
    Call call;
    std::vector<at::Tensor> tensors{};
    std::vector<Value> inputs{};
    std::vector<at::Tensor> written{};
    bool varying = false;
    /// Whether an index, a count or a mask varies.
    bool parameters_vary = false;
  };

  // `function` is the current operator, or one that it calls.
  bool values_decide_shape(const at::RecordFunction& function) const {
    const std::string name = current_->call.name();
    if (name == "one_hot") return current_->call.arguments[1].toInt() < 0;
    if (name == "repeat_interleave" || name == "tensor_split") return current_->parameters_vary;
    // Indexing has the tag for the sake of masks, and with one it calls `nonzero`, which has the tag too.
    if (name == "index" && !current_->parameters_vary) return false;
    return std::string_view(function.name()) != "aten::index" &&
           operator_of(function).hasTag(at::Tag::dynamic_output_shape);
  }

  // LibTorch swallows what a callback throws.
  template <class Action>
  void guarded(Action action) {
    if (!failure.empty()) return;
    try {
      action();
    } catch (const std::exception& error) {
      failure = cause_of(error);
    }
  }

  // Moves the tensors out of the arguments, leaving slots.
  static Current split_arguments(const at::RecordFunction& function) {
    // The TorchScript interpreter shows its whole stack, with the operator's own values on top.
    const auto stack = function.inputs();
    Current current{
        {operator_of(function), std::vector<c10::IValue>(stack.end() - function.num_inputs(), stack.end()), {}}};
    const auto take = [&](const c10::IValue& value, size_t argument, int element) {
      if (!value.isTensor() || !value.toTensor().defined()) return false;
      current.call.slots.push_back({argument, element});
      current.tensors.push_back(value.toTensor());
      return true;
    };
    for (size_t i = 0; i < current.call.arguments.size(); ++i) {
      c10::IValue& argument = current.call.arguments[i];
      if (take(argument, i, -1)) argument = c10::IValue();
      if (!argument.isList()) continue;
      const c10::impl::GenericList list = argument.toList().copy();
      for (int element = 0; element < static_cast<int>(list.size()); ++element) {
        if (take(list.get(element), i, element)) list.set(element, at::Tensor());
      }
      argument = list;
    }
    return current;
  }

  void begin(const at::RecordFunction& function) {
    if (graph_.size() > kMaxNodes) throw Error("it has over {} operators", kMaxNodes);
    Current current = split_arguments(function);
    const std::string name = current.call.name();
    const auto read = [&](size_t i) { return !ignores_values(name, current.call.slots[i].argument); };
    const auto argument = [&](size_t i) -> const c10::Argument& {
      return current.call.op.schema().arguments()[current.call.slots[i].argument];
    };
    for (size_t i = 0; i < current.tensors.size(); ++i) {
      if (!read(i) || !ledger.varies(current.tensors[i])) continue;
      current.varying = true;
      current.parameters_vary |= argument(i).name() != "self" && !current.tensors[i].is_floating_point();
    }
    for (size_t i = 0; i < current.tensors.size(); ++i) {
      const at::Tensor& tensor = current.tensors[i];
      if (current.varying)
        current.inputs.push_back(read(i) ? ledger.value_of(tensor) : Builder(graph_).constant(tensor));
      const c10::AliasInfo* alias = argument(i).alias_info();
      if (alias != nullptr && alias->isWrite()) current.written.push_back(tensor);
    }
    for (const at::Tensor& tensor : current.written) ledger.prepare_write(tensor, current.varying);
    // A folded constant must not depend on the number of threads.
    if (!current.varying) serial_.emplace(1);
    const auto known = current.varying ? known_.find(++calls_) : known_.end();
    if (known != known_.end()) StandIns::replace_next(known->second);
    current_ = std::move(current);
  }

  void finish(const at::RecordFunction& function) {
    if (!current_) return;
    Current& current = *current_;
    const c10::ArrayRef<c10::IValue> stack = function.outputs();
    if (stack.size() < function.num_outputs()) return;  // The operator threw.
    const c10::ArrayRef<c10::IValue> outputs = stack.slice(stack.size() - function.num_outputs());
    const std::vector<at::Tensor> results = tensors_in(outputs);
    const auto is_result = [&](const at::Tensor& tensor) {
      return std::ranges::any_of(results, [&](const at::Tensor& result) { return result.is_same(tensor); });
    };
    const bool stays_in_tensors = !results.empty() && std::ranges::all_of(outputs, holds_only_tensors) &&
                                  std::ranges::all_of(current.written, is_result);
    if (current.varying && !stays_in_tensors && !asks_about_shape_or_type(current.call.name())) {
      throw Error("it takes a number out of a tensor, or branches on one ({})", current.call.name());
    }
    for (size_t i = 0; i < results.size(); ++i) record_result(current, i, results[i]);
    if (!current.varying) return;
    if (outputs.size() == 1 && outputs[0].isTensor() && results.size() == 1) note_footprint(current, results[0]);
    const auto is_whole = [](const at::Tensor& result) {
      return at::isIntegralType(result.scalar_type(), /*includeBool=*/false);
    };
    makes_whole_numbers |= !footprints.empty() && std::ranges::any_of(results, is_whole) &&
                           std::ranges::any_of(current.tensors, &at::Tensor::is_floating_point);
    // Weights are not needed again until they are packed.
    for (size_t i = 0; i < current.tensors.size(); ++i) {
      if (graph_[current.inputs[i]].as<Constant>() != nullptr) let_go_of_pages(current.tensors[i]);
    }
  }

  void note_footprint(const Current& current, const at::Tensor& result) {
    constexpr int64_t kLarge = 1024;
    const auto is_large = [](const at::Tensor& tensor) { return tensor.numel() >= kLarge; };
    const bool is_new =
        std::ranges::none_of(current.tensors, [&](const at::Tensor& tensor) { return result.is_alias_of(tensor); });
    if (is_new && current.written.empty() && result.scalar_type() == at::kFloat && result.storage_offset() == 0 &&
        result.storage().nbytes() == result.nbytes() &&
        (is_large(result) || std::ranges::any_of(current.tensors, is_large)))
      footprints[calls_] = {result.sizes().vec(), result.strides().vec()};
  }

  void record_result(Current& current, size_t index, const at::Tensor& result) {
    const auto among = [&](const std::vector<at::Tensor>& tensors, auto relation) {
      return std::ranges::any_of(tensors, [&](const at::Tensor& tensor) { return (result.*relation)(tensor); });
    };
    const bool written = among(current.written, &at::Tensor::is_same);
    const bool is_view = among(current.tensors, &at::Tensor::is_alias_of);
    if (!written && among(current.tensors, &at::Tensor::is_same)) return;
    const bool moves = is_view && !written && (current.parameters_vary || ledger.moves(current.tensors[0]));
    // It picks from memory and not from a value, so the ledger works out what it holds.
    if (is_view && current.call.name() == "as_strided") {
      if (moves || written) throw Error("it changes a tensor's strides in a way that cannot be followed");
      return;
    }
    Value value = kAbsent;
    if (current.varying) {
      current.call.result = index;
      value = graph_.add({current.call, current.inputs, result.sizes().vec(), result.scalar_type()});
    }
    if (!is_view) {
      ledger.note_created(result, value);
    } else if (moves) {
      ledger.note_moving_view(result, value);
    } else if (current.varying) {
      written ? ledger.note_written(result, value) : ledger.note_view(result, value);
    }
  }

  Graph& graph_;
  const Footprints& known_;
  // Of those that depend on an input.
  int64_t calls_ = 0;
  int depth_ = 0;
  std::optional<Current> current_;
  std::optional<AtenThreads> serial_;
};

thread_local Recorder* active_recorder = nullptr;

at::Tensor run_recorded(Recorder& recorder, const Network& network, const std::vector<at::Tensor>& inputs) {
  const auto on_start = [](const at::RecordFunction& function) -> std::unique_ptr<at::ObserverContext> {
    active_recorder->on_start(function);
    return nullptr;
  };
  const auto on_end = [](const at::RecordFunction& function, at::ObserverContext*) {
    active_recorder->on_end(function);
  };
  active_recorder = &recorder;
  const at::CallbackHandle handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end)
                                                                   .needsInputs(true)
                                                                   .needsOutputs(true)
                                                                   .scopes({at::RecordScope::FUNCTION}));
  const auto stop = c10::make_scope_exit([&] {
    at::removeCallback(handle);
    active_recorder = nullptr;
  });
  return network(inputs);
}

}  // namespace

Capture capture(const Network& network, const std::vector<at::Tensor>& inputs, std::span<const Varies> rates,
                const Footprints& known) {
  const c10::InferenceMode inference;
  Capture result;
  Recorder recorder(result.graph, known);
  std::vector<at::Tensor> copies;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const at::Tensor& input = copies.emplace_back(inputs[i].clone(at::MemoryFormat::Contiguous));
    recorder.ledger.note_created(input,
                                 result.graph.add({Input{i}, {}, input.sizes().vec(), input.scalar_type(), rates[i]}));
  }

  const at::Tensor random_state = at::detail::getDefaultCPUGenerator().get_state();
  std::optional<StandIns> stand_ins;
  if (!known.empty()) stand_ins.emplace();
  result.answer = run_recorded(recorder, network, copies);
  stand_ins.reset();
  // Whole numbers that come of meaningless values could be indices out of range.
  if (!recorder.makes_whole_numbers) result.footprints = std::move(recorder.footprints);
  if (!recorder.failure.empty()) throw Error("{}", recorder.failure);
  if (!at::detail::getDefaultCPUGenerator().get_state().equal(random_state)) {
    throw Error("it draws random numbers, so its images cannot be made again (was it traced in training mode?)");
  }
  result.graph.outputs = {recorder.ledger.value_of(result.answer)};
  result.graph.tidy();
  return result;
}

}  // namespace ddim::graph
