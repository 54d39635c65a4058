#pragma once

#include "commands/editing/originals.h"

namespace ddim {

/// 1 x H x W, true where the pictures are to be repainted: where the file is white or, if it is partly clear, where it
/// was painted on a clear layer or erased from one of the pictures.
at::Tensor read_mask(const std::filesystem::path& path, const Shape& sample_shape, const Originals& originals,
                     const Notify& notify);

}  // namespace ddim
