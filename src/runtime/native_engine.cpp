#include "runtime/native_engine.h"

#include "backends/cpu/executor.h"
#include "base/aten_threads.h"
#include "base/machine.h"
#include "ddim/base/error.h"
#include "graph/capture.h"
#include "graph/passes/passes.h"
#include "graph/sensitivity.h"
#include "graph/work.h"
#include "runtime/answer_key.h"
#include "runtime/verdicts.h"

namespace ddim {
namespace {

using Program = std::shared_ptr<const cpu::Program>;

// Relative errors of one call.
constexpr double kFloat32Tolerance = 1e-3;
constexpr double kFastTolerance = 1.5e-2;
// A smaller model is checked in a few hundredths of a second.
constexpr double kFlopsWorthRemembering = 2e9;

// LibTorch's threads wait for each other after every operator, which on a busy machine costs more than they save
// unless the operators are long.
bool is_worth_threads(const Module& module, const Example& example) {
  return static_cast<double>(module.bytes) * static_cast<double>(example.inputs[0].numel()) > 1e12;
}

double flops_per_call(const graph::Graph& graph) {
  double flops = 1;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    if (graph[value].varies == graph::Varies::kByImage) flops += graph::flops_of(graph, graph[value]);
  }
  return flops;
}

// Both ends of the schedule, and as many more as are cheap. What 16 bits lose depends on the values, so they get more.
std::span<const std::vector<at::Tensor>> affordable(const Example& example, double flops, bool fast) {
  const double count = 2 + (fast ? 1e10 : 2e8) / flops;
  return std::span(example.others).first(std::min(static_cast<size_t>(count), example.others.size()));
}

// Keeps more and more layers in float32, the most sensitive first, until the program passes.
Program with_float32_layers(graph::Graph graph, AnswerKey& key, int threads, const Notify& notify) {
  const std::vector<graph::Value> layers = graph::convolutions_by_sensitivity(graph, key.questions());
  for (size_t kept = 0; kept < layers.size();) {
    for (const size_t end = std::clamp<size_t>(2 * kept, 1, layers.size()); kept < end; ++kept)
      std::get<graph::Convolve>(graph[layers[kept]].op).needs_float32 = true;
    Program program = cpu::compile(graph, {.fast = true, .threads = threads});
    if (key.error_of(cpu::open_executor(program, threads)) >
        (kept < layers.size() ? kFastTolerance : kFloat32Tolerance))
      continue;
    notify(fmt::format("16 bits cannot serve {} of the model's {} layers, so float32 does", kept, layers.size()));
    return program;
  }
  return nullptr;
}

std::pair<Program, Shape> checked_program(const Module& module, const Example& example, const EngineOptions& options,
                                          const Notify& notify) {
  const bool fast = options.precision == Precision::kFast;
  const bool threaded = is_worth_threads(module, example);
  const Network forward = [&](const std::vector<at::Tensor>& inputs) { return module.forward(inputs).to(at::kFloat); };
  std::optional<AtenThreads> threads(std::in_place, threaded ? options.threads : 1);
  auto [graph, answer] = graph::capture(forward, example.inputs, example.shared);
  if (answer.dim() == 0 || answer.size(0) != 1) throw Error("its batch size is frozen in");
  AnswerKey key(example.inputs, answer);
  const double flops = flops_per_call(graph);
  const auto verdict =
      flops > kFlopsWorthRemembering ? std::optional(Verdict(module, example, options.precision)) : std::nullopt;
  const bool has_passed = verdict && verdict->has_passed();
  if (!has_passed) key.ask(forward, affordable(example, flops, fast), threaded ? 1 : options.threads);
  if (threaded) {
    // From here on ATen computes constants, which must not depend on the number of threads.
    threads.emplace(1);
    // Its threads would spin for a fifth of a second more, on the cores that the engine needs.
    pause_openmp(Pause::kRest);
  }

  graph::optimise(graph);
  Program program = cpu::compile(std::move(graph), {.fast = fast, .threads = options.threads});
  const double error = key.error_of(cpu::open_executor(program, options.threads));
  if (error > (fast ? kFastTolerance : kFloat32Tolerance)) program.reset();
  if (program && verdict && !has_passed) verdict->note_passed();
  if (!program && fast) {
    // Compiling let go of the first graph, so as not to hold its weights twice.
    graph = graph::capture(forward, example.inputs, example.shared).graph;
    graph::optimise(graph);
    program = with_float32_layers(std::move(graph), key, options.threads, notify);
  }
  if (!program) throw Error("its compiled form differs from LibTorch's answer by {:.1e}", error);
  return {program, answer.sizes().slice(1).vec()};
}

std::vector<LayerProfile> profile_of(const cpu::Program& program, const cpu::Timings& timings) {
  std::vector<LayerProfile> layers;
  layers.reserve(timings.nanoseconds.size());
  const auto seconds = [&](size_t i) {
    return 1e-9 * static_cast<double>(timings.nanoseconds[i]) /
           static_cast<double>(std::max<int64_t>(timings.images, 1));
  };
  for (const cpu::Task& task : program.by_image.tasks)
    layers.push_back({task.name, task.flops, task.native, seconds(layers.size())});
  layers.push_back({"timestep and label", 0, true, seconds(layers.size())});
  return layers;
}

}  // namespace

void hold_to_avx2() {
  if (!cpu::limit_to_avx2()) throw UsageError("`avx2_at_most` holds for the whole process; give it to the first job");
}

Engine native_engine(const Module& module, const Example& example, const EngineOptions& options, const Notify& notify) {
  if (!module.why_not_capturable.empty()) throw Error("{}", module.why_not_capturable);
  const c10::InferenceMode inference;
  const auto [program, answer_shape] = checked_program(module, example, options, notify);

  const auto timings = std::make_shared<cpu::Timings>(*program);
  const int64_t batch = options.batch > 0 ? options.batch : cpu::preferred_batch(*program);
  return {.kind = EngineKind::kNative,
          .precision = options.precision,
          .open = [=, timed = options.profile](
                      int threads) { return cpu::open_executor(program, threads, timed ? timings : nullptr); },
          .threads = options.threads,
          // Beyond this many, threads work on the same images and so need no more memory.
          .max_workers = static_cast<int>(
              std::clamp<int64_t>(usable_memory() / 4 / program->by_image.bytes / batch, 1, options.threads)),
          .batch = batch,
          .answer_shape = answer_shape,
          .instruction_set = cpu::current_target().name,
          .profile = [=] { return profile_of(*program, *timings); }};
}

}  // namespace ddim
