#include "backends/libtorch/libtorch_engine.h"
#include "backends/workers.h"
#include "base/aten_threads.h"
#include "base/machine.h"
#include "ddim/backends/engine.h"
#include "ddim/base/error.h"
#include "runtime/native_engine.h"

namespace ddim {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the weights are freed here once they are packed.
Engine make_engine(Module module, const Example& example, EngineOptions options, const Notify& notify) {
  if (options.kind == EngineKind::kLibTorch && (options.precision != Precision::kFloat32 || options.profile)) {
    throw UsageError("`precision` fast and `profile` belong to the tuned engine; drop them or `engine` libtorch");
  }
  if (options.threads == 0) options.threads = usable_cores();
  if (options.avx2_at_most) hold_to_avx2();
  const AtenThreads threads(options.threads);
  if (module.normalises_by_batch && mixes_images(module, example)) {
    throw Error(
        "the model has a BatchNorm without stored statistics, so an image would depend on the others in its batch; "
        "train it with track_running_stats=True");
  }
  std::string obstacle;
  if (options.kind == EngineKind::kNative) {
    try {
      return native_engine(module, example, options, notify);
    } catch (const std::exception& error) {
      obstacle = cause_of(error);
    }
  }
  // If the fault is the model's, this reports it.
  Engine engine = libtorch_engine(module, example, options.threads);
  if (options.batch > 0) engine.batch = options.batch;
  if (!obstacle.empty()) {
    if (engine.frozen_batch > 1)
      obstacle = fmt::format("its trace takes exactly {} images a call", engine.frozen_batch);
    notify(fmt::format("the model runs in LibTorch, in float32 and more slowly, because {}", obstacle));
  }
  return engine;
}

}  // namespace ddim
