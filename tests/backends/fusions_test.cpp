#include "backends/fusions/fusions.h"

#include <gtest/gtest.h>

#include "graph/cases.h"
#include "graph/interpreter.h"
#include "graph/passes/passes.h"

namespace ddim::graph {
namespace {

void fuse_all_shortcuts(Graph& graph) {
  fuse_shortcuts(graph, [](const Node&) { return true; });
}

constexpr std::array kFusions{fuse_unshuffles, fuse_reshapes, merge_views, fuse_through_views, merge_views,
                              fuse_writes,     fuse_reads,    merge_views, fuse_all_shortcuts, fuse_siblings};

TEST(Fusions, EachKeepsTheMeaningOnOtherInputs) {
  for (const Case& example : spelling_cases()) {
    Graph graph = example.captured();
    simplify(graph);
    const std::vector<at::Tensor> inputs = example.inputs(1);
    const at::Tensor expected = example.network()(inputs);
    for (const auto fuse : kFusions) {
      fuse(graph);
      EXPECT_LT(relative_error(interpret(graph, inputs)[0], expected), 2e-5) << example.name;
    }
  }
}

// Views aside, what is left of the work on an image, with what each convolution has taken over.
std::vector<std::string> fused(std::string_view name) {
  Graph graph = spelling_case(name).captured();
  simplify(graph);
  for (const auto fuse : kFusions) fuse(graph);
  std::vector<std::string> left;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.varies != Varies::kByImage || node.as<Input>() != nullptr || node.as<View>() != nullptr) continue;
    const Convolve* convolve = node.as<Convolve>();
    std::string& text = left.emplace_back(convolve != nullptr ? "convolve" : "other");
    if (convolve == nullptr) continue;
    if (node.parts().size() > 1) text += " join";
    if (convolve->prepare.norm.over != Norm::Over::kNothing) text += " norm";
    if (convolve->prepare.activation.kind != Activation::Kind::kNone) text += " activate";
    if (node.inputs[kResidual] != kAbsent) text += " residual";
    if (!node.shortcut_parts().empty()) text += " shortcut";
  }
  return left;
}

TEST(Fusions, FoldABlockIntoItsConvolutions) {
  using Left = std::vector<std::string>;
  EXPECT_EQ(fused("norm first"), (Left{"convolve norm activate", "convolve norm activate residual"}));
  EXPECT_EQ(fused("scale and shift"), Left{"convolve norm activate"});
  EXPECT_EQ(fused("batch norm after"), (Left{"convolve", "other", "convolve"}));
  EXPECT_EQ(fused("groups across a concatenation"), (Left{"convolve", "convolve join norm activate"}));
  EXPECT_EQ(fused("layer norm by hand"), Left{"convolve norm"});
  EXPECT_EQ(fused("unshuffling into a convolution"), Left{"convolve activate"});
  EXPECT_EQ(fused("a block of a volume"), (Left{"convolve", "convolve norm activate residual", "convolve join"}));
  EXPECT_EQ(fused("a transformer's feed-forward"), (Left{"convolve norm", "convolve activate residual"}));
  EXPECT_EQ(fused("reflect"), (Left{"convolve activate", "convolve", "other"}));
  EXPECT_EQ(fused("a shortcut"), (Left{"convolve", "convolve activate shortcut"}));
  EXPECT_EQ(fused("a shortcut that comes last"), Left{"convolve norm shortcut"});
  EXPECT_EQ(fused("attention over tokens"), (Left{"convolve", "other", "convolve residual"}));
}

}  // namespace
}  // namespace ddim::graph
