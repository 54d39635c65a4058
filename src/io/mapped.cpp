#include "io/mapped.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/from_file.h>

namespace ddim {

at::Tensor map_file(const std::filesystem::path& path) {
  return at::from_file(path.string(), /*shared=*/false, static_cast<int64_t>(std::filesystem::file_size(path)),
                       at::kByte);
}

std::optional<at::Tensor> array_within(const at::Tensor& bytes, int64_t offset, const Shape& shape,
                                       at::ScalarType type) {
  const auto element = static_cast<int64_t>(at::elementSize(type));
  int64_t size = element;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(size, length, &size)) return std::nullopt;
  }
  if (offset < 0 || offset > bytes.numel() || size > bytes.numel() - offset) return std::nullopt;
  at::Tensor data = bytes.narrow(0, offset, size);
  if (data.storage_offset() % element != 0) data = data.clone();
  return at::from_blob(data.data_ptr(), shape, [data](void*) {}, at::TensorOptions(type));
}

}  // namespace ddim
