#pragma once

#include <ATen/core/Tensor.h>

namespace ddim {

/// A row for each share of the way along the arc from one latent to another. The straight line would pass through
/// latents of too little noise, whose images are washed out.
at::Tensor slerp(const at::Tensor& from, const at::Tensor& to, const std::vector<double>& shares);

}  // namespace ddim
