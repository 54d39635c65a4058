#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace ddim {

using NamedTensors = std::map<std::string, at::Tensor>;

/// The tensors are views of the mapped file.
NamedTensors read_safetensors(const std::filesystem::path& path);

/// A state dict from `torch.save`. It is read as data: no code in it can run.
NamedTensors read_state_dict(const std::filesystem::path& path);

}  // namespace ddim
