#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>

namespace ddim {

/// As `torch::jit::load`, but large weights stay in the file, which is mapped.
torch::jit::Module load_mapped_script(const std::filesystem::path& path, torch::jit::ExtraFilesMap& extra);

}  // namespace ddim
