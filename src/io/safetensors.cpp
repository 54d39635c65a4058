#include <cstring>

#include "io/file.h"
#include "io/json.h"
#include "io/mapped.h"
#include "io/tensor_files.h"

namespace ddim {
namespace {

at::ScalarType type_of(const Json& entry) {
  return choice_field<at::ScalarType>(entry, "dtype",
                                      {{"F32", at::kFloat},
                                       {"F16", at::kHalf},
                                       {"BF16", at::kBFloat16},
                                       {"F64", at::kDouble},
                                       {"I64", at::kLong},
                                       {"I32", at::kInt},
                                       {"I16", at::kShort},
                                       {"I8", at::kChar},
                                       {"U8", at::kByte},
                                       {"BOOL", at::kBool}});
}

}  // namespace

NamedTensors read_safetensors(const std::filesystem::path& path) {
  refuse_lfs_pointer(path);
  const auto refuse_cut_off = [&] { throw Error("{} is cut off; download or copy it again", path.string()); };
  uint64_t length = 0;
  const std::string start = read_start(path, sizeof length);
  if (start.size() < sizeof length) refuse_cut_off();
  std::memcpy(&length, start.data(), sizeof length);
  if (length > kMaxJsonBytes) throw Error("{} is not a safetensors file; download or copy it again", path.string());
  const at::Tensor bytes = map_file(path);
  const auto data_start = static_cast<int64_t>(sizeof length + length);
  if (data_start > bytes.numel()) refuse_cut_off();
  const at::Tensor data = bytes.slice(0, data_start);
  const Json header =
      parse_json({static_cast<const char*>(bytes.const_data_ptr()) + sizeof length, length}, path.string());

  NamedTensors tensors;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    const std::string origin = fmt::format("the tensor {:.100} in {}", item.key(), path.string());
    const auto [begin, end] =
        within(origin, [&] { return field<std::array<int64_t, 2>>(item.value(), "data_offsets"); });
    if (end > data.numel()) refuse_cut_off();
    const std::optional<at::Tensor> tensor = within(
        origin, [&] { return array_within(data, begin, field<Shape>(item.value(), "shape"), type_of(item.value())); });
    if (!tensor || begin + static_cast<int64_t>(tensor->nbytes()) != end)
      throw Error("{} has a shape that does not fit its bytes", origin);
    tensors[item.key()] = *tensor;
  }
  return tensors;
}

}  // namespace ddim
