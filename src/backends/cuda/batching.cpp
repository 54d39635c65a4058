#include "backends/cuda/batching.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/stack.h>
#include <c10/util/ScopeExit.h>

#include "base/shapes.h"
#include "ddim/base/error.h"
#include "graph/interpreter.h"

namespace ddim::cuda {
namespace {

using graph::Layout;
namespace functorch = at::functorch;

Layout layout_of_image(const at::Tensor& batch) {
  return {batch.sizes().slice(1).vec(), batch.strides().slice(1).vec()};
}

at::Tensor empty_batch(int64_t images, const Layout& dense, const at::TensorOptions& options) {
  return at::empty_strided(with_front(images, dense.sizes),
                           with_front(graph::element_count(dense.sizes), dense.strides), options);
}

// vmap warns when it has no rule of its own and makes a loop.
class Silence final : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

at::Tensor by_vmap(const graph::Node& node, const std::vector<Operand>& operands, int64_t images) {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  at::Tensor result;
  {
    const int64_t level = functorch::initAndPushDynamicLayer(functorch::TransformType::Vmap, c10::SymInt(images),
                                                             functorch::RandomnessType::Error);
    const auto leave = c10::make_scope_exit([] { functorch::popDynamicLayerAndDeleteMetadata(); });
    std::vector<at::Tensor> inputs;
    inputs.reserve(operands.size());
    for (const auto& [tensor, is_batch] : operands)
      inputs.push_back(is_batch ? functorch::makeBatched(tensor, 0, level) : tensor);
    result = graph::evaluate(node, inputs);
  }
  const functorch::BatchedTensorImpl* batch = functorch::maybeGetBatchedImpl(result);
  return batch != nullptr ? batch->value().movedim(batch->bdim(), 0)
                          : result.expand(with_front(images, result.sizes()));
}

at::Tensor one_by_one(const graph::Node& node, const std::vector<Operand>& operands, int64_t images) {
  std::vector<at::Tensor> results(images);
  for (int64_t i = 0; i < images; ++i) {
    std::vector<at::Tensor> inputs;
    inputs.reserve(operands.size());
    for (const auto& [tensor, is_batch] : operands) inputs.push_back(is_batch ? tensor[i] : tensor);
    results[i] = graph::evaluate(node, inputs);
  }
  return images == 1 ? results[0].unsqueeze(0) : at::stack(results);
}

}  // namespace

at::Tensor empty_batch_like(const at::Tensor& batch, int64_t images, at::ScalarType type) {
  const Layout own = layout_of_image(batch);
  return empty_batch(images, Layout::dense(own.sizes, own.axis_order()), batch.options().dtype(type));
}

at::Tensor view_of_batch(at::Tensor batch, const Layout& view) {
  std::optional<Layout> layout = compose(layout_of_image(batch), view);
  if (!layout) {
    batch =
        empty_batch(batch.size(0), graph::layout_allowing(layout_of_image(batch), view), batch.options()).copy_(batch);
    layout = compose(layout_of_image(batch), view).value_or(view);
  }
  return batch.as_strided(with_front(batch.size(0), layout->sizes), with_front(batch.stride(0), layout->strides),
                          batch.storage_offset() + layout->offset);
}

at::Tensor evaluate_batch(const graph::Node& node, const std::vector<Operand>& operands, int64_t images) {
  at::Tensor result;
  try {
    if (images > 1) result = by_vmap(node, operands, images);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): if the fault is the model's, the loop meets it too.
  }
  if (!result.defined()) result = one_by_one(node, operands, images);
  if (result.sizes().slice(1) != at::IntArrayRef(node.shape))
    throw Error("a shape in the model depends on a tensor's values; use `engine` libtorch");
  return result;
}

}  // namespace ddim::cuda
