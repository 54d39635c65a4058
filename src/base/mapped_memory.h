#pragma once

#include <ATen/core/Tensor.h>

// Weights that lie in a mapped file take memory only while they are being read.
namespace ddim {

/// Points into some bytes, and keeps them alive.
at::DataPtr pointer_into(const at::Tensor& bytes, int64_t offset);

/// If the tensor lies behind such a pointer into a mapped file, its pages go back to the system until they are read
/// again. Nothing may have written to that mapping.
void let_go_of_pages(const at::Tensor& tensor);

}  // namespace ddim
