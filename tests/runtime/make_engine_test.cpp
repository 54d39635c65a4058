#include "runtime/make_engine.h"

#include <gtest/gtest.h>

#include "backends/cpu/backend.h"
#include "graph/cases.h"

namespace ddim {
namespace {

using at::Tensor;

// Compiles each ReLU as a leaky one.
class LeakyBackend final : public Backend {
 public:
  explicit LeakyBackend(float slope) : slope_(slope) {}

  Hardware hardware() const override { return {}; }

  std::unique_ptr<Engine> compile(graph::Graph graph, const EngineOptions& options,
                                  const Notify& notify) const override {
    for (graph::Value value = 0; value < graph.size(); ++value) {
      if (auto* activate = std::get_if<graph::Activate>(&graph[value].op)) activate->activation.slope = slope_;
    }
    return cpu::backend()->compile(std::move(graph), options, notify);
  }

  std::unique_ptr<Engine> compile_more_exactly(graph::Graph graph, const EngineOptions& options,
                                               std::span<const std::vector<Tensor>> /*examples*/,
                                               const Accepts& accepts, const Notify& notify) const override {
    std::unique_ptr<Engine> engine = compile(std::move(graph), options, notify);
    return accepts(*engine) ? std::move(engine) : nullptr;
  }

 private:
  float slope_;
};

TEST(MakeEngine, FallsBackToLibTorchWhenACompiledAnswerDiffers) {
  const Network relu = [](const std::vector<Tensor>& inputs) { return inputs[0].relu(); };
  const Module module{relu, [&] { return Network(relu); }, 1, 1};
  // The fault does not show on the input that is captured.
  const Example example{.inputs = {at::ones({1, 8})}, .others = {{at::linspace(-1, 1, 8).view({1, 8})}}};
  const Tensor x = at::randn({5, 8});
  for (const Precision precision : {Precision::kFloat32, Precision::kFast}) {
    for (const float slope : {0.0F, 0.1F, NAN}) {
      std::string notices;
      const std::unique_ptr<Engine> engine = make_engine(
          module, example, {.precision = precision}, [&](std::string_view notice) { notices += notice; },
          LeakyBackend(slope));
      EXPECT_TRUE(engine->run({x}).equal(x.relu()));
      EXPECT_EQ(engine->kind, slope == 0 ? EngineKind::kNative : EngineKind::kLibTorch);
      EXPECT_EQ(engine->precision, slope == 0 ? precision : Precision::kFloat32);
      EXPECT_EQ(notices.find("differs from LibTorch's answer") != std::string::npos, slope != 0) << notices;
    }
  }
}

}  // namespace
}  // namespace ddim
