#include "backends/cuda/program.h"

#include "backends/cuda/method.h"
#include "backends/fusions/fusions.h"
#include "graph/passes/passes.h"
#include "graph/staging.h"

namespace ddim::cuda {

void fuse(graph::Graph& graph, at::Device device, at::ScalarType storage) {
  graph::fuse_convolutions(graph);
  graph::fuse_shortcuts(
      graph, [&](const graph::Node& node) { return method_for(graph, node, device, storage) != Method::kLibTorch; });
  for (const auto pass : {graph::fuse_siblings, graph::merge_views}) pass(graph);
}

Program::Program(const graph::Graph& graph, at::Device device, at::ScalarType storage)
    : by_step_(prelude_of(graph, graph::Varies::kByStep, device)),
      by_request_(prelude_of(graph, graph::Varies::kByRequest, device)),
      by_image_(graph, device, storage) {}

Program::Prelude Program::prelude_of(const graph::Graph& graph, graph::Varies rate, at::Device device) {
  graph::Prelude prelude = graph::prelude_of(graph, rate);
  fuse(prelude.graph, device, at::kFloat);
  return {Routine(std::move(prelude.graph), device, at::kFloat), prelude.values};
}

Values Program::Prelude::run(const std::vector<at::Tensor>& inputs, int64_t images) const {
  const std::vector<at::Tensor> outputs = routine.run(inputs, {}, images);
  Values results;
  for (size_t i = 0; i < values.size(); ++i) results[values[i]] = outputs[i];
  return results;
}

Values Program::run_request(const std::vector<at::Tensor>& inputs, int64_t images) const {
  return by_request_.run(inputs, images);
}

at::Tensor Program::run_call(const std::vector<at::Tensor>& inputs, Values by_request, int64_t images,
                             const std::function<void(graph::Value)>& started) const {
  by_request.merge(by_step_.run(inputs, images));
  if (started) started(graph::kAbsent);
  const at::Tensor answers = by_image_.run(inputs, std::move(by_request), images, started)[0].select(1, 0);
  return answers.to(at::kFloat, false, false, at::MemoryFormat::Contiguous).contiguous();
}

}  // namespace ddim::cuda
