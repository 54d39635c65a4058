#include <ATen/ops/empty.h>

#include "graph/interpreter.h"
#include "graph/passes/passes.h"
#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

// Any operator that returns a view shows which one when it is given a contiguous tensor.
std::optional<Layout> as_view(const Graph& graph, const Node& node) {
  const Call& call = *node.as<Call>();
  const Node& source = graph[node.inputs[0]];
  if (call.slots[0].argument != 0 || source.type != node.type) return std::nullopt;
  const std::string name = call.name();
  const bool copies =
      name == "clone" || name == "contiguous" || name == "to" || name == "_to_copy" || name == "_unsafe_view";
  if (copies) return Layout::contiguous(node.shape);
  const c10::AliasInfo* alias = call.op.schema().arguments()[0].alias_info();
  if (alias == nullptr || alias->isWrite()) return std::nullopt;

  std::vector<at::Tensor> inputs{at::empty(source.shape, source.type)};
  for (const Value other : std::span(node.inputs).subspan(1)) {
    if (graph[other].as<Constant>() == nullptr) return std::nullopt;
    inputs.push_back(graph[other].as<Constant>()->tensor);
  }
  const at::Tensor view = evaluate(node, inputs);
  if (!view.is_alias_of(inputs[0])) return std::nullopt;
  return Layout{view.sizes().vec(), view.strides().vec(), view.storage_offset()};
}

std::vector<Value> operands_of(const Node& node) {
  const Call& call = *node.as<Call>();
  std::vector<Value> operands;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!call.op.schema().arguments()[call.slots[i].argument].is_out()) operands.push_back(node.inputs[i]);
  }
  return operands;
}

// A constant number of another type does not change the type of the result.
bool works_in_float(const Graph& graph, const Node& node) {
  const Value mask = Arguments(node).tensor("attn_mask");
  return node.type == at::kFloat && std::ranges::all_of(operands_of(node), [&](Value input) {
           const Node& source = graph[input];
           return element_count(source.shape) > 0 && (source.type == at::kFloat || input == mask ||
                                                      (source.shape.empty() && source.as<Constant>() != nullptr));
         });
}

}  // namespace

void recognise(Graph& graph) {
  Spellings spellings = pointwise_spellings();
  spellings.merge(norm_spellings());
  spellings.merge(resizing_spellings());
  spellings.merge(convolution_spellings());
  spellings.merge(product_spellings());
  Builder build(graph);
  for (Value value = 0, end = graph.size(); value < end; ++value) {
    Node& node = graph[value];
    if (node.as<Call>() == nullptr || element_count(node.shape) == 0) continue;
    if (const std::optional<Layout> layout = as_view(graph, node)) {
      node.op = View{*layout};
      node.inputs.resize(1);
      continue;
    }
    const auto spelling = spellings.find(node.as<Call>()->name());
    if (node.varies != Varies::kByImage || spelling == spellings.end() || !works_in_float(graph, node)) continue;
    if (const Value said = spelling->second({node, operands_of(node), Arguments(node), build}); said != kAbsent)
      graph.replace(value, said);
  }
  graph.tidy();
}

}  // namespace ddim::graph
