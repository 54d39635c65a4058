#include "models/mapped_script.h"

#include <caffe2/serialize/file_adapter.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import.h>

#include <map>

#include "base/mapped_memory.h"
#include "io/mapped.h"

namespace ddim {
namespace {

namespace jit = torch::jit;
namespace serialize = caffe2::serialize;

// LibTorch reads each weight into memory of its own. This leaves that memory untouched, and notes where it is.
class SkippingFile final : public serialize::ReadAdapterInterface {
 public:
  explicit SkippingFile(const std::filesystem::path& path) : file_(path.string()) {
    constexpr size_t kWorthMapping = 1 << 16;
    constexpr size_t kAlignment = 64;
    serialize::PyTorchStreamReader archive(path.string());
    std::vector<std::string> names = archive.getAllRecords();
    // Such code would read the weights while the file is being loaded.
    const auto restores_itself = [&](const std::string& name) {
      if (!name.ends_with(".py")) return false;
      const auto [code, size] = archive.getRecord(name);
      const std::string_view text(static_cast<const char*>(code.get()), size);
      return text.find("torch.classes") != std::string_view::npos ||
             text.find("__setstate__") != std::string_view::npos;
    };
    if (std::ranges::any_of(names, restores_itself)) return;
    for (const std::string& name : names) {
      if (!name.starts_with("data/") || archive.getRecordSize(name) < kWorthMapping) continue;
      if (const size_t offset = archive.getRecordOffset(name); offset % kAlignment == 0)
        weights_[offset] = archive.getRecordSize(name);
    }
  }

  size_t size() const override { return file_.size(); }

  size_t read(uint64_t place, void* to, size_t count, const char* what) const override {
    const auto weight = weights_.find(place);
    if (weight == weights_.end() || weight->second != count || place + count > size())
      return file_.read(place, to, count, what);
    skipped[to] = static_cast<int64_t>(place);
    return count;
  }

  // From the memory to the place in the file.
  mutable std::map<const void*, int64_t> skipped;

 private:
  serialize::FileAdapter file_;
  std::map<uint64_t, size_t> weights_;
};

}  // namespace

jit::Module load_mapped_script(const std::filesystem::path& path, jit::ExtraFilesMap& extra) {
  const auto file = std::make_shared<SkippingFile>(path);
  jit::Module module = jit::load(file, at::kCPU, extra, /*load_debug_files=*/false);
  const at::Tensor mapping = map_file(path);
  c10::IValue(module._ivalue()).visit([&](const c10::IValue& value) {
    if (!value.isTensor() || !value.toTensor().defined() || !value.toTensor().has_storage()) return false;
    const at::Storage& storage = value.toTensor().storage();
    if (const auto entry = file->skipped.extract(storage.data()))
      storage.set_data_ptr_noswap(pointer_into(mapping, entry.mapped()));
    return false;
  });
  // A sparse tensor hides its storage.
  return file->skipped.empty() ? module : jit::load(path.string(), at::kCPU, extra, /*load_debug_files=*/false);
}

}  // namespace ddim
