#include "graph/passes/passes.h"

#include <gtest/gtest.h>

#include "ddim/base/error.h"
#include "graph/capture.h"
#include "graph/cases.h"
#include "graph/interpreter.h"
#include "graph/random_network.h"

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
  Graph graph = capture(example.network(), example.inputs(1), 1).graph;
  optimise(graph);
  return graph;
}

TEST(Passes, EachKeepsTheMeaningOnOtherInputs) {
  for (const Case& example : spelling_cases()) {
    Graph graph = capture(example.network(), example.inputs(1), 1).graph;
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

// Empty if it is captured.
std::string refusal_of(const Case& example) {
  try {
    capture(example.network(), example.inputs(1), example.shared());
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Capture, RefusesWhatAnotherCallMightDoDifferently) {
  using at::Tensor;
  const Tensor state = at::zeros({4});
  const auto place = [](const Tensor& t) { return t.mul(4).to(at::kLong)[0]; };
  // Each is named by a part of its reason.
  const std::vector<Case> cases{
      {"takes a number", {4}, [](const Tensor& x, const Tensor&) { return x.sum().item<float>() > 0 ? x : -x; }},
      {"branches", {4}, [](const Tensor& x, const Tensor& t) { return (t > 0.5).is_nonzero() ? x : -x; }},
      {"a shape", {4}, [](const Tensor& x, const Tensor&) { return x + x.index({x > 0}).sum(); }},
      {"random", {4}, [](const Tensor& x, const Tensor&) { return x + at::randn_like(x); }},
      {"state", {4}, [&](const Tensor& x, const Tensor&) { return x + state.add_(1); }},
      {"an input decides",
       {4},
       [=](const Tensor& x, const Tensor& t) {
         x.narrow(1, place(t), 1).zero_();
         return x;
       }},
      {"an input decides", {4}, [=](const Tensor& x, const Tensor& t) {
         const Tensor table = at::arange(4.0);
         const Tensor entry = table.narrow(0, place(t), 1);
         table.add_(1);
         return x * entry;
       }}};
  for (const Case& example : cases)
    EXPECT_NE(refusal_of(example).find(example.name), std::string::npos) << example.name;
}

TEST(Capture, RefusesRandomNetworksWhoseSizesDependOnTheTimestep) {
  for (int seed = 0; seed < 20; ++seed) {
    const Case example = random_network(seed, /*sized_by_values=*/true);
    EXPECT_NE(refusal_of(example).find(example.name.find("rows-up-to") == std::string::npos ? "a shape" : "a number"),
              std::string::npos)
        << example.name;
  }
}

}  // namespace
}  // namespace ddim::graph
