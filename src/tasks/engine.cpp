#include "ddim/engine.h"

#include <ATen/Parallel.h>

#include "ddim/error.h"
#include "tasks/libtorch_engine.h"
#include "tasks/machine.h"

namespace ddim {

Engine make_engine(Module module, const Example& example, const EngineOptions& options, const Notify& notify) {
  const int threads = options.threads > 0 ? options.threads : usable_cores();
  at::set_num_threads(threads);
  Engine engine = libtorch_engine(module, example, threads, notify);
  if (options.batch > 0) engine.batch = options.batch;
  return engine;
}

}  // namespace ddim
