#include "backends/cuda/program.h"

#include "backends/fusions/fusions.h"
#include "graph/passes/passes.h"
#include "graph/staging.h"

namespace ddim::cuda {
namespace {

bool reads(const Routine& routine, int index) {
  const graph::Graph& graph = routine.graph();
  for (graph::Value value = 0; value < graph.size(); ++value) {
    const auto* input = graph[value].as<graph::Input>();
    if (input != nullptr && input->index == index && graph[value].varies == graph::Varies::kByImage) return true;
  }
  return false;
}

}  // namespace

void fuse(graph::Graph& graph) {
  for (const auto pass : {graph::fuse_unshuffles, graph::fuse_writes, graph::fuse_reads, graph::merge_views})
    pass(graph);
}

Program::Program(const graph::Graph& graph, at::Device device, at::ScalarType storage)
    : by_step_(prelude_of(graph, graph::Varies::kByStep, device)),
      by_request_(prelude_of(graph, graph::Varies::kByRequest, device)),
      by_image_(graph, device, storage) {}

Program::Prelude Program::prelude_of(const graph::Graph& graph, graph::Varies rate, at::Device device) {
  graph::Prelude prelude = graph::prelude_of(graph, rate);
  fuse(prelude.graph);
  return {Routine(std::move(prelude.graph), device, at::kFloat), prelude.values};
}

Values Program::Prelude::run(const std::vector<at::Tensor>& inputs, int64_t images) const {
  const std::vector<at::Tensor> outputs = routine.run(inputs, {}, images);
  Values results;
  for (size_t i = 0; i < values.size(); ++i) results[values[i]] = outputs[i];
  return results;
}

bool Program::request_reads(int input) const { return reads(by_request_.routine, input); }

bool Program::call_reads(int input) const { return reads(by_step_.routine, input) || reads(by_image_, input); }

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
