#include "tasks/tuned_engine.h"

#include <ATen/Parallel.h>

#include "cpu/executor.h"
#include "ddim/error.h"
#include "graph/builder.h"
#include "graph/passes/passes.h"
#include "graph/trace.h"
#include "sampling/finite.h"
#include "tasks/machine.h"

namespace ddim {
namespace {

void check_against(const at::Tensor& expected, const at::Tensor& found, Precision precision) {
  // The sampling loop reports such a model, with the step.
  if (!all_finite(expected)) return;
  const double error = found.sub(expected).norm().item<double>();
  const double size = expected.norm().item<double>();
  if (!(error <= (precision == Precision::kFast ? 5e-2 : 1e-3) * size)) {
    throw Error("its compiled form differs from LibTorch's answer by {:.1e}", error / size);
  }
}

std::vector<LayerProfile> profile_of(const cpu::Program& program, const cpu::Timings& timings) {
  std::vector<LayerProfile> layers;
  layers.reserve(timings.nanoseconds.size());
  const auto seconds = [&](size_t i) {
    return 1e-9 * static_cast<double>(timings.nanoseconds[i]) /
           static_cast<double>(std::max<int64_t>(timings.images, 1));
  };
  for (const cpu::Stage& stage : program.by_image.stages)
    layers.push_back({stage.name, stage.flops, stage.tuned, seconds(layers.size())});
  layers.push_back({"timestep and label", 0, true, seconds(layers.size())});
  return layers;
}

}  // namespace

void hold_to_avx2() {
  if (!cpu::limit_to_avx2()) throw UsageError("--avx2 holds for the whole process; give it to the first job");
}

Engine tuned_engine(const Module& module, const Example& example, const EngineOptions& options) {
  if (!module.untraceable.empty()) throw Error("{}", module.untraceable);
  const c10::InferenceMode inference;
  const Network forward = [&](const std::vector<at::Tensor>& inputs) { return module.forward(inputs).to(at::kFloat); };
  auto [graph, expected] = graph::trace(forward, example.inputs, example.shared);
  if (expected.dim() == 0 || expected.size(0) != 1) throw Error("its batch size is frozen in");
  // From here on ATen computes constants, which must not depend on the number of threads.
  at::set_num_threads(1);
  // Its threads would spin for a fifth of a second more, on the cores that the engine needs.
  pause_openmp(Pause::kRest);
  graph::optimise(graph);
  const auto program =
      cpu::compile(std::move(graph), {.fast = options.precision == Precision::kFast, .threads = options.threads});
  check_against(expected, cpu::open_executor(program, options.threads)(example.inputs), options.precision);

  const auto timings = std::make_shared<cpu::Timings>(*program);
  const int64_t batch = options.batch > 0 ? options.batch : cpu::preferred_batch(*program);
  return {.kind = EngineKind::kTuned,
          .precision = options.precision,
          .open = [=, timed = options.profile](
                      int threads) { return cpu::open_executor(program, threads, timed ? timings : nullptr); },
          .threads = options.threads,
          // Beyond this many, threads work on the same images and so need no more memory.
          .max_workers = static_cast<int>(
              std::clamp<int64_t>(usable_memory() / 4 / program->by_image.bytes / batch, 1, options.threads)),
          .batch = batch,
          .answer_shape = expected.sizes().slice(1).vec(),
          .instruction_set = cpu::current_target().name,
          .profile = [=] { return profile_of(*program, *timings); }};
}

}  // namespace ddim
