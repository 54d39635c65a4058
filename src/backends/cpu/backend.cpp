#include "backends/cpu/backend.h"

#include <c10/util/ScopeExit.h>

#include <list>
#include <mutex>

#include "backends/cpu/executor.h"
#include "backends/cpu/sensitivity.h"
#include "backends/fusions/fusions.h"
#include "base/aten_threads.h"
#include "base/machine.h"
#include "ddim/base/error.h"

namespace ddim::cpu {
namespace {

// More images spread the cost of fetching the weights, until their own memory is the greater cost.
int64_t preferred_batch(const Program& program) {
  constexpr int64_t kMaxBatch = 8;
  constexpr int64_t kMaxArenaBytes = 128 << 20;
  return std::clamp<int64_t>(std::min(program.weights.bytes_taken() / 6, kMaxArenaBytes) / program.by_image.bytes, 1,
                             kMaxBatch);
}

EngineFacts facts_of(const Program& program, const EngineOptions& options) {
  const int64_t batch = options.batch > 0 ? options.batch : preferred_batch(program);
  // Beyond this many, threads work on the same images and so need no more memory.
  const int64_t workers = usable_memory() / 4 / program.by_image.bytes / batch;
  return {.hardware = {.instruction_set = current_target().name},
          .kind = EngineKind::kNative,
          .precision = options.precision,
          .threads = options.threads,
          .max_workers = static_cast<int>(std::clamp<int64_t>(workers, 1, options.threads)),
          .batch = batch,
          .answer_shape = at::IntArrayRef(program.by_image.outputs[0].layout.sizes).slice(1).vec()};
}

class CpuEngine final : public Engine {
 public:
  CpuEngine(std::shared_ptr<const Program> program, const EngineOptions& options, bool has_int16)
      : Engine(facts_of(*program, options)),
        program_(std::move(program)),
        timings_(*program_),
        timed_(options.profile),
        has_int16_(has_int16) {}

  double tolerance() const override { return has_int16_ ? 1.5e-2 : Engine::tolerance(); }

  void with_worker(int thread_count, const std::function<void(const Worker&)>& use) const override {
    const c10::InferenceMode inference;
    // The executor brings its own threads, and ATen's sums depend on how many it has.
    const AtenThreads serial(1);
    std::list<Executor> own = take_executor(thread_count);
    const auto give_back = c10::make_scope_exit([&] {
      const std::scoped_lock lock(mutex_);
      idle_.splice(idle_.begin(), own);
    });
    use({[&](const std::vector<at::Tensor>& fixed) { return own.front().bind(fixed, thread_count); }, thread_count});
  }

  std::vector<LayerProfile> take_profile() const override {
    const auto images = static_cast<double>(std::max<int64_t>(timings_.images.exchange(0), 1));
    std::vector<LayerProfile> layers;
    const auto add = [&](const std::string& name, double flops, bool native) {
      const auto nanoseconds = static_cast<double>(timings_.nanoseconds[layers.size()].exchange(0));
      layers.push_back({name, flops, native, 1e-9 * nanoseconds / images});
    };
    for (const Task& task : program_->by_image.tasks) add(task.name, task.flops, task.native);
    add("timestep and label", 0, true);
    if (!program_->by_request.tasks.empty()) add("conditions", 0, true);
    return layers;
  }

 private:
  std::list<Executor> take_executor(int thread_count) const {
    std::list<Executor> taken;
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(*program_, timed_ ? &timings_ : nullptr);
    const auto fitting =
        std::ranges::find_if(idle_, [&](const Executor& idle) { return idle.threads_at_hand() >= thread_count; });
    taken.splice(taken.end(), idle_, fitting == idle_.end() ? idle_.begin() : fitting);
    return taken;
  }

  std::shared_ptr<const Program> program_;
  mutable Timings timings_;
  bool timed_;
  bool has_int16_;
  mutable std::mutex mutex_;
  // The warmest first.
  mutable std::list<Executor> idle_;
};

std::unique_ptr<Engine> engine_of(graph::Graph fused, const EngineOptions& options, bool has_int16) {
  return std::make_unique<CpuEngine>(compile(std::move(fused), {.fast = has_int16, .threads = options.threads}),
                                     options, has_int16);
}

class CpuBackend final : public Backend {
 public:
  Hardware hardware() const override { return {.instruction_set = current_target().name}; }

  std::unique_ptr<Engine> compile(graph::Graph graph, const EngineOptions& options,
                                  const Notify& /*notify*/) const override {
    graph::fuse_convolutions(graph);
    return engine_of(std::move(graph), options, options.precision == Precision::kFast);
  }

  // Keeps more and more layers in float32, the most sensitive first.
  std::unique_ptr<Engine> compile_more_exactly(graph::Graph graph, const EngineOptions& options,
                                               std::span<const std::vector<at::Tensor>> examples,
                                               const Accepts& accepts, const Notify& notify) const override {
    graph::fuse_convolutions(graph);
    const std::vector<graph::Value> layers = graph::convolutions_by_sensitivity(graph, examples);
    for (size_t kept = 0; kept < layers.size();) {
      for (const size_t end = std::clamp<size_t>(2 * kept, 1, layers.size()); kept < end; ++kept)
        std::get<graph::Convolve>(graph[layers[kept]].op).needs_float32 = true;
      std::unique_ptr<Engine> engine = engine_of(graph, options, kept < layers.size());
      if (!accepts(*engine)) continue;
      notify(fmt::format("16 bits cannot serve {} of the model's {} layers, so float32 does", kept, layers.size()));
      return engine;
    }
    return nullptr;
  }
};

}  // namespace

std::unique_ptr<Backend> backend(bool avx2_at_most) {
  if (avx2_at_most && !limit_to_avx2())
    throw UsageError("`avx2_at_most` holds for the whole process; give it to the first job");
  return std::make_unique<CpuBackend>();
}

}  // namespace ddim::cpu
