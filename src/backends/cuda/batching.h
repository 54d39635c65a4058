#pragma once

#include "ddim/base/network.h"
#include "graph/graph.h"

// A graph describes one image. A batch of its values is a tensor with a further axis in front.
namespace ddim::cuda {

/// Room for so many images, with no gaps and with the axes nested as they are in `batch`.
at::Tensor empty_batch_like(const at::Tensor& batch, int64_t images, at::ScalarType type);

/// Each image's view. It is a copy only where strides cannot express it.
at::Tensor view_of_batch(at::Tensor batch, const graph::Layout& view);

struct Operand {
  at::Tensor tensor;
  /// Otherwise it is the same for every image.
  bool is_batch;
};

/// Any node, by ATen's rules for batching it. Where there are none, an image at a time.
at::Tensor evaluate_batch(const graph::Node& node, const std::vector<Operand>& operands, int64_t images);

}  // namespace ddim::cuda
