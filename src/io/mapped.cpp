#include "io/mapped.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_file.h>

#include "base/mapped_memory.h"

namespace ddim {

at::Tensor map_file(const std::filesystem::path& path) {
  return at::from_file(path.string(), /*shared=*/false, static_cast<int64_t>(std::filesystem::file_size(path)),
                       at::kByte);
}

std::optional<int64_t> byte_count(const Shape& shape, at::ScalarType type) {
  auto size = static_cast<int64_t>(at::elementSize(type));
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(size, std::max<int64_t>(length, 1), &size)) return std::nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : size;
}

std::optional<at::Tensor> array_within(const at::Tensor& bytes, int64_t offset, const Shape& shape,
                                       at::ScalarType type) {
  const auto element = static_cast<int64_t>(at::elementSize(type));
  const std::optional<int64_t> size = byte_count(shape, type);
  if (!size || offset < 0 || offset > bytes.numel() || *size > bytes.numel() - offset) return std::nullopt;
  const at::Tensor data = bytes.narrow(0, offset, *size);
  at::Tensor array = at::empty({0}, type);
  const bool is_aligned = data.storage_offset() % element == 0;
  return array.set_(at::Storage({}, *size, pointer_into(is_aligned ? data : data.clone(), 0)), 0, shape);
}

}  // namespace ddim
