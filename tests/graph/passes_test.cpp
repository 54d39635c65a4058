#include "graph/passes/passes.h"

#include <gtest/gtest.h>

#include "ddim/base/error.h"
#include "graph/capture.h"
#include "graph/cases.h"
#include "graph/interpreter.h"
#include "graph/random_network.h"
#include "graph/staging.h"

namespace ddim::graph {
namespace {

Graph simplified(std::string_view name) {
  Graph graph = spelling_case(name).captured();
  simplify(graph);
  return graph;
}

TEST(Passes, EachKeepsTheMeaningOnOtherInputs) {
  for (const Case& example : spelling_cases()) {
    Graph graph = example.captured();
    const std::vector<at::Tensor> inputs = example.inputs(1);
    const at::Tensor expected = example.network()(inputs);
    EXPECT_LT(relative_error(interpret(graph, inputs)[0], expected), 1e-6) << example.name;
    for (const auto pass : kNeutralPasses) {
      pass(graph);
      EXPECT_LT(relative_error(interpret(graph, inputs)[0], expected), 2e-5) << example.name;
    }
  }
}

TEST(Passes, RecogniseABlockAndLeaveItUnfused) {
  const Graph graph = simplified("groups across a concatenation");
  EXPECT_EQ(count_in<Call>(graph), 0);
  EXPECT_EQ(count_in<Convolve>(graph), 2);
  EXPECT_EQ(count_in<Concat>(graph), 1);
  EXPECT_EQ(count_in<Prepare>(graph), 1);
  EXPECT_EQ(count_in<Activate>(graph), 1);
}

TEST(Staging, GivesEachRateItsOwnWork) {
  const Graph graph = simplified("an encoded hint");
  EXPECT_EQ(count_in<Convolve>(graph), 2);
  const Prelude by_request = prelude_of(graph, Varies::kByRequest);
  EXPECT_EQ(count_in<Convolve>(by_request.graph), 2);
  // The hint and the label, but neither x nor t.
  EXPECT_EQ(count_in<Input>(by_request.graph), 2);
  const Prelude by_step = prelude_of(graph, Varies::kByStep);
  EXPECT_EQ(count_in<Convolve>(by_step.graph), 0);
  EXPECT_EQ(count_in<Input>(by_step.graph), 1);

  // Of two linear layers, the second comes after t has been added.
  const Graph film = simplified("an observation beside the timestep");
  EXPECT_EQ(count_in<Convolve>(prelude_of(film, Varies::kByRequest).graph), 1);
  EXPECT_EQ(count_in<Convolve>(film), 2);
}

TEST(Passes, FindAttentionHoweverItIsSpelt) {
  for (const char* name :
       {"attention by matmul", "attention by bmm, transposed", "attention by einsum, with a memory"}) {
    EXPECT_EQ(count_in<Attention>(simplified(name)), 1) << name;
  }
  EXPECT_EQ(count_in<Attention>(simplified("softmax over the queries")), 0);
}

// Empty if it is captured.
std::string refusal_of(const Case& example) {
  try {
    example.captured();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Capture, GivesTheSameGraphFromFootprintsWithoutTheArithmetic) {
  using enum Varies;
  int skipped = 0;
  for (int seed = 0; seed < 10; ++seed) {
    const Case example = random_network(seed);
    const std::vector<at::Tensor> inputs = example.inputs(1);
    const std::array rates{kByImage, kByStep, kByLabel};
    const auto first = capture(example.network(), inputs, rates);
    const auto second = capture(example.network(), inputs, rates, footprints_from(to_text(first.footprints)));
    EXPECT_EQ(second.graph.size(), first.graph.size()) << example.name;
    EXPECT_TRUE(interpret(second.graph, inputs)[0].equal(interpret(first.graph, inputs)[0])) << example.name;
    skipped += second.answer.equal(first.answer) ? 0 : 1;
  }
  EXPECT_GT(skipped, 5);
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
