#pragma once

#include "ddim/backends/engine.h"
#include "ddim/base/reporter.h"
#include "graph/graph.h"

namespace ddim {

/// Makes engines of simplified graphs, with fusions of its own choice. The options' `threads` is settled.
class Backend {
 public:
  virtual ~Backend() = default;

  /// What its results depend on, beyond the precision and the version of ddim.
  virtual Hardware hardware() const = 0;

  virtual std::unique_ptr<Engine> compile(graph::Graph graph, const EngineOptions& options,
                                          const Notify& notify) const = 0;

  /// Whether an engine's answers are within its tolerance.
  using Accepts = std::function<bool(const Engine&)>;

  /// For a graph whose `fast` engine erred too much on the examples: the fastest one that is accepted, or null.
  virtual std::unique_ptr<Engine> compile_more_exactly(graph::Graph graph, const EngineOptions& options,
                                                       std::span<const std::vector<at::Tensor>> examples,
                                                       const Accepts& accepts, const Notify& notify) const = 0;
};

}  // namespace ddim
