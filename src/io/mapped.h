#pragma once

#include <filesystem>
#include <optional>

#include "ddim/base/network.h"

namespace ddim {

/// A private mapping of a file that is not empty, as a tensor of bytes.
at::Tensor map_file(const std::filesystem::path& path);

/// Nothing if a length is negative, or if the lengths other than zero would overflow.
std::optional<int64_t> byte_count(const Shape& shape, at::ScalarType type);

/// The array that starts `offset` into `bytes`, or nothing if it would end beyond them.
std::optional<at::Tensor> array_within(const at::Tensor& bytes, int64_t offset, const Shape& shape,
                                       at::ScalarType type);

}  // namespace ddim
