#include "runtime/encoder.h"

#include "base/aten_threads.h"
#include "base/finite.h"
#include "ddim/base/error.h"

namespace ddim {

at::Tensor Encoder::operator()(const at::Tensor& inputs, const Notify& notify) {
  if (inputs.dim() < 2 || inputs.numel() == 0) throw UsageError("an encoder needs one or more rows");
  const AtenThreads serial(1);
  const at::Tensor rows = inputs.to(inputs.is_floating_point() ? at::kFloat : at::kLong);
  at::Tensor encoded = engine_for(rows.narrow(0, 0, 1), notify).run({rows});
  if (!all_finite(encoded)) throw Error("values stopped being finite in an encoder; check its input and weights");
  return encoded;
}

const Engine& Encoder::engine_for(const at::Tensor& row, const Notify& notify) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Engine>& engine = engines_[{row.sizes().vec(), row.scalar_type()}];
  // Backwards, it is another input that is surely valid.
  if (!engine) engine = make_engine(module_, {.inputs = {row}, .others = {{row.flip(-1)}}}, options_, notify);
  return *engine;
}

}  // namespace ddim
