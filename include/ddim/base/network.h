#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace ddim {

using Shape = std::vector<int64_t>;

/// A forward pass. The first axis of every input, and of the answer, is the batch.
using Network = std::function<at::Tensor(const std::vector<at::Tensor>& inputs)>;

}  // namespace ddim
