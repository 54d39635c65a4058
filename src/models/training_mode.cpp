#include "models/training_mode.h"

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>

namespace ddim {
namespace {

namespace jit = torch::jit;

jit::Value* argument(jit::Node& node, std::string_view name) {
  const c10::FunctionSchema* schema = node.kind().is_aten() ? node.maybeSchema() : nullptr;
  const std::optional<int> index = schema != nullptr ? schema->argumentIndexWithName(name) : std::nullopt;
  return index ? node.input(*index) : nullptr;
}

// Adaptive instance norm is often spelt as a batch norm, with statistics that are made on the spot and never read.
bool is_stored(const jit::Value& value) {
  const c10::Symbol kind = value.node()->kind();
  return !value.mustBeNone() && (kind == c10::prim::GetAttr || kind == c10::prim::Constant);
}

}  // namespace

bool leave_training_mode(jit::Node& node) {
  const std::string_view name = node.kind().toUnqualString();
  const bool is_norm = name.ends_with("_norm");
  if (!is_norm && name.find("dropout") == std::string_view::npos && !name.starts_with("rrelu") &&
      name != "scaled_dot_product_attention")
    return false;
  if (const jit::Value* mean = argument(node, "running_mean"); is_norm && (mean == nullptr || !is_stored(*mean)))
    return false;
  for (const char* mode : {"training", "train", "use_input_stats", "dropout_p"}) {
    const jit::Value* given = argument(node, mode);
    const std::optional<c10::IValue> value = given != nullptr ? jit::toIValue(given) : std::nullopt;
    if (!value || !value->isScalar() || value->toScalar().toDouble() == 0) continue;
    const jit::WithInsertPoint before(&node);
    node.replaceInput(*node.schema().argumentIndexWithName(mode),
                      node.owningGraph()->insertConstant(value->isBool() ? c10::IValue(false) : c10::IValue(0.0)));
    return true;
  }
  return false;
}

bool normalises_by_batch(jit::Node& node) {
  return node.kind() == c10::aten::batch_norm && argument(node, "running_mean")->mustBeNone();
}

}  // namespace ddim
