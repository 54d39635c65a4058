#include "models/torchscript.h"

#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>
#include <torch/csrc/jit/serialization/import.h>

#include <set>

#include "io/file.h"
#include "models/mapped_script.h"
#include "models/training_json.h"
#include "models/training_mode.h"

namespace ddim {
namespace {

namespace jit = torch::jit;

// Tells apart the ways in which a file can fail to be a TorchScript archive.
void check_archive(const std::filesystem::path& path) {
  const std::string start = read_start(path, 2);
  refuse_lfs_pointer(path);
  const auto refuse_pickle = [&] {
    throw Error("{} was written by torch.save and is not TorchScript; convert it with scripts/export.py",
                path.string());
  };
  if (start.starts_with("\x80")) refuse_pickle();
  if (!start.starts_with("PK")) {
    throw Error("{} is not a TorchScript file; make one with scripts/export.py", path.string());
  }
  bool has_code = false;
  try {
    has_code = caffe2::serialize::PyTorchStreamReader(path.string()).hasRecord("constants.pkl");
  } catch (const c10::Error&) {
    throw Error("{} is cut off or damaged; copy or export it again", path.string());
  }
  if (!has_code) refuse_pickle();
}

at::Tensor answer_in(const c10::IValue& result) {
  if (result.isTensor()) return result.toTensor();
  if (result.isTuple() && !result.toTupleRef().elements().empty()) return answer_in(result.toTupleRef().elements()[0]);
  if (result.isList() && !result.toListRef().empty()) return answer_in(result.toListRef()[0]);
  if (result.isGenericDict() && result.toGenericDict().contains("sample")) {
    return answer_in(result.toGenericDict().at("sample"));
  }
  throw Error("forward returns {}, not a tensor or a tuple that starts with one", result.tagKind());
}

Network network_of(const jit::Module& module, bool optimize) {
  return [module, optimize](const std::vector<at::Tensor>& inputs) {
    const c10::InferenceMode inference;
    const jit::GraphOptimizerEnabledGuard optimizer(optimize);
    try {
      return answer_in(module.get_method("forward")({inputs.begin(), inputs.end()}));
    } catch (const std::runtime_error& error) {
      // The interpreter keeps only an error's text, and an engine can recover from this one.
      const std::string cause = cause_of(error);
      TORCH_CHECK_WITH(OutOfMemoryError, cause.find("out of memory") == std::string::npos, cause);
      throw;
    }
  };
}

template <class Visit>
void for_each_node(std::shared_ptr<jit::Graph> graph, Visit visit) {
  jit::DepthFirstGraphNodeIterator nodes(graph);
  while (jit::Node* node = nodes.next()) visit(*node);
}

bool is_constant_tensor(const jit::Node& node) {
  return node.kind() == c10::prim::Constant && node.hasAttribute(c10::attr::value) &&
         node.kindOf(c10::attr::value) == jit::AttributeKind::t;
}

// A trace records the device that it was made on.
void move_to(at::Device device, jit::Node& node) {
  if (node.kind() == c10::prim::Constant && node.output()->type()->kind() == c10::TypeKind::DeviceObjType) {
    node.s_(c10::attr::value, device.str());
  } else if (is_constant_tensor(node) && node.t(c10::attr::value).dim() > 0 &&
             node.t(c10::attr::value).device() != device) {
    node.t_(c10::attr::value, node.t(c10::attr::value).to(device));
    node.output()->inferTypeFrom(node.t(c10::attr::value));
  } else if (node.kind() == c10::Symbol::aten("device") && node.inputs().size() == 1 &&
             node.input()->type()->kind() == c10::TypeKind::StringType) {
    const jit::WithInsertPoint before(&node);
    node.replaceInput(0, node.owningGraph()->insertConstant(device.str()));
  }
}

// A trace stores a Python number as a tensor. Unless it is marked as a number, it turns whole numbers into doubles.
void mark_number(jit::Node& node) {
  if (!is_constant_tensor(node)) return;
  const at::Tensor& tensor = node.t(c10::attr::value);
  if (tensor.dim() == 0 && tensor.scalar_type() == at::kDouble) tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
}

// The first length of a list of sizes, or of a constant tensor, where the graph has it as a plain number.
std::optional<int64_t> constant_leading_length(jit::Node& node) {
  if (node.kind() == c10::prim::ListConstruct && !node.inputs().empty()) {
    const std::optional<c10::IValue> first = jit::toIValue(node.input(0));
    return first && first->isInt() ? std::optional(first->toInt()) : std::nullopt;
  }
  const std::optional<c10::IValue> value =
      node.kind() == c10::prim::Constant ? jit::toIValue(node.output()) : std::nullopt;
  if (value && value->isIntList() && !value->toIntList().empty()) return value->toIntList().get(0);
  if (value && value->isTensor() && value->toTensor().dim() > 0) return value->toTensor().size(0);
  return std::nullopt;
}

// `to` moves parameters and buffers, but not the plain tensors that a scripted module may hold.
jit::Module copy_on(at::Device device, const jit::Module& script) {
  jit::Module copy = script.clone(/*inplace=*/true);
  for (jit::Module part : copy.modules()) {
    for (const jit::NameValue& attribute : part.named_attributes(/*recurse=*/false)) {
      if (attribute.value.isTensor() && attribute.value.toTensor().defined())
        part.setattr(attribute.name, attribute.value.toTensor().detach().to(device));
    }
  }
  return copy;
}

Module module_of(jit::Module script, at::Device device, const std::string& name, const Notify& notify) {
  script.eval();
  const jit::Method forward = script.get_method("forward");
  jit::Inline(*forward.graph());

  Module module{.forward = network_of(script, false), .optimize = [script] {
                  // It may run for long, and the file may be written over meanwhile.
                  const jit::Module own = script.deepcopy();
                  return network_of(own.hasattr("training") ? jit::freeze(own) : own, true);
                }};
  std::set<int64_t> lengths;
  bool was_training = false;
  for_each_node(forward.graph(), [&](jit::Node& node) {
    move_to(device, node);
    mark_number(node);
    was_training |= leave_training_mode(node);
    module.normalises_by_batch |= normalises_by_batch(node);
    if (const int64_t length = constant_leading_length(node).value_or(0); length > 1) lengths.insert(length);
    if (node.kind() == c10::prim::tolist) module.why_not_capturable = "it reads a tensor's values into a list";
    if (node.kind() == c10::prim::SetAttr) module.why_not_capturable = "it keeps state between calls";
    if (node.kind() == c10::prim::fork) module.why_not_capturable = "it forks";
  });
  if (was_training)
    notify(fmt::format("{} was traced in training mode; it runs without dropout, and on its stored statistics", name));
  module.moved_to = [script](at::Device other) { return module_of(copy_on(other, script), other, "", ignore); };
  module.suspected_batches.assign(lengths.begin(), lengths.end());

  const std::vector<c10::Argument>& arguments = forward.function().getSchema().arguments();
  module.max_inputs = static_cast<int>(arguments.size()) - 1;
  module.min_inputs =
      module.max_inputs - static_cast<int>(std::ranges::count_if(arguments, [](const c10::Argument& argument) {
        return argument.default_value().has_value();
      }));
  return module;
}

}  // namespace

Model load_torchscript(const std::filesystem::path& path, const Notify& notify) {
  check_archive(path);
  jit::ExtraFilesMap extra{{"ddim.json", ""}};
  const Identity identity = identify(path);
  Model model;
  try {
    model.denoiser = module_of(load_mapped_script(path, extra), at::kCPU, identity.name, notify);
  } catch (const std::exception& error) {
    throw Error("LibTorch cannot load {}: {}; copy or export it again", path.string(), cause_of(error));
  }
  model.denoiser.identity = identity;
  model.denoiser.bytes = static_cast<int64_t>(std::filesystem::file_size(path));
  if (const std::string& text = extra["ddim.json"]; !text.empty()) {
    const std::string origin = fmt::format("the ddim.json in {}", path.string());
    const Json json = parse_json(text, origin);
    model.training = within(origin, [&] { return training_from_json(json); });
  }
  return model;
}

Module load_module(const std::filesystem::path& path, const Notify& notify) {
  return load_torchscript(path, notify).denoiser;
}

}  // namespace ddim
