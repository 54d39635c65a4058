#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include "ddim/error.h"
#include "io/file.h"
#include "io/tensor_files.h"

namespace ddim {

NamedTensors read_state_dict(const std::filesystem::path& path) {
  refuse_lfs_pointer(path);
  if (read_start(path, 1) == "\x80")
    throw Error("{} has the format of PyTorch before 1.6; save it again as safetensors", path.string());
  NamedTensors tensors;
  try {
    caffe2::serialize::PyTorchStreamReader reader(path.string());
    const c10::IValue stored =
        torch::jit::readArchiveAndTensors("data", "", "", std::nullopt, std::nullopt, at::kCPU, reader);
    for (const auto& entry : stored.toGenericDict()) {
      const at::Tensor& tensor = entry.value().toTensor();
      // The unpickler believes any shape; this checks it against the bytes that are there.
      tensors[entry.key().toStringRef()] = tensor.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
    }
  } catch (const std::exception&) {
    throw Error("{} is cut off, or holds more than tensors; download or copy it again", path.string());
  }
  return tensors;
}

}  // namespace ddim
