#include "runtime/checked_engine.h"

#include <fmt/ranges.h>

#include "backends/libtorch/libtorch_engine.h"
#include "base/aten_threads.h"
#include "base/machine.h"
#include "ddim/base/error.h"
#include "graph/capture.h"
#include "graph/passes/passes.h"
#include "graph/work.h"
#include "io/file.h"
#include "runtime/answer_key.h"
#include "runtime/verdicts.h"

namespace ddim {
namespace {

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
    if (graph[value].varies != graph::Varies::kNever) flops += graph::flops_of(graph, graph[value]);
  }
  return flops;
}

// Both ends of the schedule, and as many more as are cheap. What 16 bits lose depends on the values, so they get more.
std::span<const std::vector<at::Tensor>> affordable(const Example& example, double flops, bool fast) {
  const double count = 2 + (fast ? 1e10 : 2e8) / flops;
  return std::span(example.others).first(std::min(static_cast<size_t>(count), example.others.size()));
}

// A model that LibTorch cannot run on the device may still compile for it, and must not then go unchecked.
Network reference_on(at::Device device, const Module& module, const Network& on_cpu) {
  return [there = forward_on(device, module), on_cpu](const std::vector<at::Tensor>& inputs) {
    try {
      return there(inputs);
    } catch (const std::exception&) {
      return on_cpu(inputs);
    }
  };
}

std::string outline_of(const graph::Graph& graph) {
  std::string outline;
  for (graph::Value value = 0; value < graph.size(); ++value) {
    const auto* call = graph[value].as<graph::Call>();
    outline += fmt::format("{} {} {};", call != nullptr ? call->name() : "", graph[value].inputs, graph[value].shape);
  }
  return hash_text(outline);
}

// The graph that passed before, captured without the arithmetic. Nothing if that fails or gives another.
std::optional<graph::Graph> checked_graph(const Verdict& verdict, const Network& forward, const Example& example) {
  const std::optional<Verdict::Capture> known = verdict.recall();
  if (!known) return std::nullopt;
  const AtenThreads serial(1);
  try {
    graph::Graph graph = graph::capture(forward, example.inputs, example.rates, known->footprints).graph;
    if (outline_of(graph) == known->outline) return graph;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an operator may refuse meaningless values.
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<Engine> checked_engine(const Backend& backend, const Module& module, const Example& example,
                                       const EngineOptions& options, const Notify& notify) {
  if (!module.why_not_capturable.empty()) throw Error("{}", module.why_not_capturable);
  const c10::InferenceMode inference;
  const bool fast = options.precision == Precision::kFast;
  const bool threaded = is_worth_threads(module, example);
  const Network forward = [&](const std::vector<at::Tensor>& inputs) { return module.forward(inputs).to(at::kFloat); };
  std::optional<AtenThreads> threads(std::in_place, threaded ? options.threads : 1);
  const Hardware hardware = backend.hardware();
  std::optional<Verdict> verdict;
  if (hardware.device.is_cpu()) verdict.emplace(module, example, options.precision, hardware.instruction_set);
  if (std::optional<graph::Graph> checked = verdict ? checked_graph(*verdict, forward, example) : std::nullopt) {
    threads.emplace(1);
    graph::simplify(*checked);
    return backend.compile(std::move(*checked), options, notify);
  }

  auto [graph, answer, footprints] = graph::capture(forward, example.inputs, example.rates);
  const Verdict::Capture captured{outline_of(graph), std::move(footprints)};
  if (answer.dim() == 0 || answer.size(0) != 1) throw Error("its batch size is frozen in");
  const auto key = std::make_shared<AnswerKey>(example.inputs, answer);
  const double flops = flops_per_call(graph);
  if (!hardware.device.is_cpu() && flops < kFlopsWorthRemembering) {
    // These are done sooner than LibTorch has loaded its convolutions for a GPU.
    key->ask(forward, example.others, options.threads);
  } else if (!hardware.device.is_cpu()) {
    key->ask(reference_on(hardware.device, module, forward), example.others, 1);
  } else {
    key->ask(forward, affordable(example, flops, fast), threaded ? 1 : options.threads);
  }
  // From here on ATen computes constants, which must not depend on the number of threads.
  threads.emplace(1);
  // Its threads would spin for a fifth of a second more, on the cores that the engine needs.
  if (threaded) {
    pause_openmp(Pause::kRest);
    return_freed_memory();
  }

  const auto error = std::make_shared<double>();
  const auto accepts = [key, error](const Engine& engine) {
    *error = key->error_of(engine);
    // The check's cold calls should not count in it.
    engine.take_profile();
    return *error <= engine.tolerance();
  };
  graph::simplify(graph);
  std::unique_ptr<Engine> engine = backend.compile(std::move(graph), options, notify);
  if (accepts(*engine)) {
    if (engine->can_widen_range()) engine->check = accepts;
    if (verdict && flops > kFlopsWorthRemembering) verdict->note_passed(captured);
    return engine;
  }
  engine.reset();
  if (fast) {
    // Compiling let go of the first graph, so as not to hold its weights twice.
    graph = graph::capture(forward, example.inputs, example.rates).graph;
    graph::simplify(graph);
    engine = backend.compile_more_exactly(std::move(graph), options, key->questions(), accepts, notify);
  }
  if (!engine) throw Error("its compiled form differs from LibTorch's answer by {:.1e}", *error);
  return engine;
}

}  // namespace ddim
