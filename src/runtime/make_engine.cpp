#include "runtime/make_engine.h"

#include "backends/libtorch/libtorch_engine.h"
#include "base/aten_threads.h"
#include "base/machine.h"
#include "ddim/base/error.h"
#include "runtime/checked_engine.h"

namespace ddim {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the weights are freed here once they are packed.
std::unique_ptr<Engine> make_engine(Module module, const Example& example, EngineOptions options, const Notify& notify,
                                    const Backend& backend) {
  if (options.kind == EngineKind::kLibTorch && (options.precision != Precision::kFloat32 || options.profile)) {
    throw UsageError("`precision` fast and `profile` belong to the tuned engine; drop them or `engine` libtorch");
  }
  if (options.threads < 0 || options.threads > kMaxThreads || options.batch < 0)
    throw UsageError("`threads` must be 0 to {}, and `batch` 0 or more", kMaxThreads);
  if (options.threads == 0) options.threads = usable_cores();
  const AtenThreads threads(options.threads);
  if (module.normalises_by_batch && mixes_images(module, example.inputs)) {
    throw Error(
        "the model has a BatchNorm without stored statistics, so an image would depend on the others in its batch; "
        "train it with track_running_stats=True");
  }
  const auto in_libtorch = [&] { return libtorch_engine(module, example.inputs, options, backend.hardware(), notify); };
  if (options.kind == EngineKind::kLibTorch) return in_libtorch().engine;
  std::string obstacle;
  try {
    return checked_engine(backend, module, example, options, notify);
  } catch (const std::exception& error) {
    obstacle = cause_of(error);
  }
  // If the fault is the model's, this reports it.
  auto [engine, frozen_batch] = in_libtorch();
  if (frozen_batch > 1) obstacle = fmt::format("its trace takes exactly {} images a call", frozen_batch);
  notify(fmt::format("the model runs in LibTorch, in float32 and more slowly, because {}", obstacle));
  return std::move(engine);
}

}  // namespace ddim
