#include "backends/cuda/backend.h"

#include "backends/cuda/on_device.h"
#include "graph/cases.h"
#include "graph/passes/passes.h"
#include "graph/random_network.h"

namespace ddim::cuda {
namespace {

using at::Tensor;

class CudaBackend : public OnDevice {
 protected:
  ~CudaBackend() override { at::globalContext().setAllowTF32CuDNN(!is_simulated()); }

  // Rounding convolutions to TF32, as a GPU does by default, could hide a small fault.
  static void check(const Case& example, Precision precision, double tolerance, bool tf32 = false) {
    SCOPED_TRACE(example.name);
    at::globalContext().setAllowTF32CuDNN(tf32);
    graph::Graph graph = example.captured();
    graph::simplify(graph);
    const auto engine =
        backend(test_device())->compile(std::move(graph), {.precision = precision, .threads = 1}, ignore);
    // The second call replays what the first has recorded, on other inputs.
    for (const int64_t count : {3, 3, 1}) {
      const std::vector<Tensor> inputs = example.inputs(count);
      const Tensor expected = example.network()(inputs);
      const Tensor found = engine->run(inputs);
      for (int64_t i = 0; i < count; ++i) EXPECT_LT(relative_error(found[i], expected[i]), tolerance) << i;
    }
  }
};

TEST_F(CudaBackend, AgreesWithATenOnEverySpelling) {
  for (const Case& example : spelling_cases()) {
    check(example, Precision::kFloat32, 5e-5);
    // Float16 has three digits, and that mean takes two.
    const double rounded = example.name == "a large mean" ? 3e-2 : 5e-3;
    check(example, Precision::kFast, rounded);
    check(example, Precision::kFloat32, rounded, /*tf32=*/true);
  }
}

TEST_F(CudaBackend, AgreesWithATenOnRandomNetworks) {
  const char* asked = std::getenv("DDIM_RANDOM_NETWORKS");
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 20); ++seed) {
    check(random_network(seed), Precision::kFloat32, 1e-4);
    check(random_network(seed), Precision::kFast, 3e-2);
    check(random_network(seed), Precision::kFloat32, 3e-2, /*tf32=*/true);
  }
}

TEST_F(CudaBackend, JoinsMoreMapsThanAKernelTakes) {
  const Tensor weight = weights({8, 48, 3, 3});
  check({"six",
         {8, 5, 4},
         [=](const Tensor& x, const Tensor&) {
           return at::conv2d(at::group_norm(at::cat({x, x * x, x.relu(), x + x, x.tanh(), x.sigmoid()}, 1), 4), weight);
         }},
        Precision::kFloat32, 5e-5);
}

}  // namespace
}  // namespace ddim::cuda
