#include "graph/passes/passes.h"

#include <gtest/gtest.h>

#include "ddim/error.h"
#include "graph/cases.h"
#include "graph/interpreter.h"
#include "graph/trace.h"

namespace ddim::graph {
namespace {

template <class Kind>
int count_in(const Graph& graph) {
  int count = 0;
  for (Value value = 0; value < graph.size(); ++value)
    count += graph[value].varies == Varies::kByImage && graph[value].as<Kind>();
  return count;
}

Graph optimised(std::string_view name) {
  const Case& example = *std::ranges::find(spelling_cases(), name, &Case::name);
  Graph graph = trace(example.network(), example.inputs(1), 1).graph;
  optimise(graph);
  return graph;
}

TEST(Passes, EachKeepsTheMeaningOnOtherInputs) {
  for (const Case& example : spelling_cases()) {
    Graph graph = trace(example.network(), example.inputs(1), 1).graph;
    const std::vector<at::Tensor> inputs = example.inputs(1);
    const at::Tensor expected = example.network()(inputs);
    EXPECT_LT(relative_error(interpret(graph, inputs)[0], expected), 1e-6) << example.name;
    for (const auto pass : kPasses) {
      pass(graph);
      EXPECT_LT(relative_error(interpret(graph, inputs)[0], expected), 2e-5) << example.name;
    }
  }
}

TEST(Passes, FoldAResidualBlockIntoItsConvolutions) {
  for (const char* name :
       {"scale and shift", "batch norm after", "groups across a concatenation", "layer norm by hand"}) {
    const Graph graph = optimised(name);
    EXPECT_EQ(count_in<Prepare>(graph) + count_in<Arithmetic>(graph) + count_in<Concat>(graph), 0) << name;
  }
}

TEST(Passes, FindAttentionHoweverItIsSpelt) {
  for (const char* name :
       {"attention by matmul", "attention by bmm, transposed", "attention by einsum, with a memory"}) {
    EXPECT_EQ(count_in<Attention>(optimised(name)), 1) << name;
  }
  EXPECT_EQ(count_in<Attention>(optimised("softmax over the queries")), 0);
}

TEST(Trace, RefusesWhatAnotherCallMightDoDifferently) {
  const at::Tensor state = at::zeros({4});
  const std::vector<Case> cases{
      {"a branch on x", {4}, [](const at::Tensor& x, const at::Tensor&) { return x.sum().item<float>() > 0 ? x : -x; }},
      {"a branch on t", {4}, [](const at::Tensor& x, const at::Tensor& t) { return (t > 0.5).is_nonzero() ? x : -x; }},
      {"a mask", {4}, [](const at::Tensor& x, const at::Tensor&) { return x + x.index({x > 0}).sum(); }},
      {"noise", {4}, [](const at::Tensor& x, const at::Tensor&) { return x + at::randn_like(x); }},
      {"state", {4}, [&](const at::Tensor& x, const at::Tensor&) { return x + state.add_(1); }}};
  for (const Case& example : cases) EXPECT_THROW(trace(example.network(), example.inputs(1), 1), Error) << example.name;
}

}  // namespace
}  // namespace ddim::graph
