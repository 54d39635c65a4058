#include "base/mapped_memory.h"

#include <ATen/MapAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ddim {
namespace {

void release_bytes(void* bytes) { delete static_cast<at::Tensor*>(bytes); }

}  // namespace

at::DataPtr pointer_into(const at::Tensor& bytes, int64_t offset) {
  return {static_cast<std::byte*>(bytes.data_ptr()) + offset, new at::Tensor(bytes), release_bytes, at::kCPU};
}

void let_go_of_pages(const at::Tensor& tensor) {
  const at::Storage& storage = tensor.storage();
  const auto* bytes = storage.data_ptr().cast_context<at::Tensor>(release_bytes);
  if (bytes == nullptr || at::MapAllocator::fromDataPtr(bytes->storage().data_ptr()) == nullptr) return;
  // A page that a neighbour shares is of the same file, and goes too.
  const uintptr_t before = reinterpret_cast<uintptr_t>(storage.data()) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<std::byte*>(storage.mutable_data()) - before, before + storage.nbytes(), MADV_DONTNEED);
}

}  // namespace ddim
