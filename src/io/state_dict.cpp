#include <ATen/ops/empty.h>
#include <zip.h>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/mapped.h"
#include "io/npy.h"
#include "io/pickle.h"
#include "io/tensor_files.h"

namespace ddim {
namespace {

using Value = Pickle::Value;
using enum Value::Kind;

void require(bool holds, std::string_view otherwise = "it holds more than tensors") {
  if (!holds) throw Error("{}", otherwise);
}

const Value& part_of(const Value& whole, size_t index, Value::Kind kind) {
  require(index < whole.items.size() && whole.items[index]->kind == kind);
  return *whole.items[index];
}

Shape numbers_in(const Value& sequence) {
  constexpr size_t kMaxAxes = 32;
  require(sequence.items.size() <= kMaxAxes);
  Shape numbers;
  for (size_t i = 0; i < sequence.items.size(); ++i) numbers.push_back(part_of(sequence, i, kInteger).integer);
  return numbers;
}

at::ScalarType type_named(std::string_view storage) {
  static const std::map<std::string_view, at::ScalarType> kTypes{
      {"torch.FloatStorage", at::kFloat},   {"torch.HalfStorage", at::kHalf}, {"torch.BFloat16Storage", at::kBFloat16},
      {"torch.DoubleStorage", at::kDouble}, {"torch.LongStorage", at::kLong}, {"torch.IntStorage", at::kInt},
      {"torch.ShortStorage", at::kShort},   {"torch.CharStorage", at::kChar}, {"torch.ByteStorage", at::kByte},
      {"torch.BoolStorage", at::kBool}};
  require(kTypes.contains(storage), "it has a tensor of a type that is not implemented");
  return kTypes.at(storage);
}

// A zip file with one folder, which has `data.pkl` and, in `data/`, the bytes that its tensors are views of.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path)
      : zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard),
        // Records can claim any size. Weights hardly compress.
        bytes_left_(4 * std::filesystem::file_size(path) + (1U << 20U)) {
    const char* first = zip_ ? zip_get_name(zip_.get(), 0, 0) : nullptr;
    require(first != nullptr, "it is cut off");
    folder_ = first;
    folder_.resize(folder_.find('/') + 1);
  }

  bool has(std::string_view name) const { return index_of(name) >= 0; }

  const at::Tensor& record(std::string_view name) {
    const int64_t index = index_of(name);
    if (records_.contains(index)) return records_.at(index);
    zip_stat_t entry{};
    require(index >= 0 && zip_stat_index(zip_.get(), index, 0, &entry) == 0 && entry.size <= bytes_left_,
            "it lacks a record, or has a damaged one");
    bytes_left_ -= entry.size;
    // libzip compares the checksum on reading past the end, but torch.save can be told to write none.
    const at::Tensor bytes = at::empty({static_cast<int64_t>(entry.size) + 1}, at::kByte);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
    require(file && std::cmp_equal(zip_fread(file.get(), bytes.data_ptr(), entry.size), entry.size) &&
                (entry.crc == 0 || zip_fread(file.get(), bytes.data_ptr<uint8_t>() + entry.size, 1) == 0),
            "it has a damaged record");
    return records_[index] = bytes.slice(0, 0, -1);
  }

 private:
  int64_t index_of(std::string_view name) const {
    return zip_name_locate(zip_.get(), (folder_ + std::string(name.substr(0, 100))).c_str(), 0);
  }

  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  uint64_t bytes_left_;
  std::string folder_;
  std::map<int64_t, at::Tensor> records_;
};

// _rebuild_tensor_v2(("storage", type, key, device, count), offset, sizes, strides, ...), maybe inside a parameter.
at::Tensor tensor_of(const Value& stored, Archive& archive) {
  const Value& call = stored.text.starts_with("torch._utils._rebuild_parameter") ? part_of(stored, 0, kCall) : stored;
  require(call.text == "torch._utils._rebuild_tensor_v2");
  const Value& storage = part_of(call, 0, kStored);
  const at::Tensor& bytes = archive.record(fmt::format("data/{:.100}", part_of(storage, 2, kText).text));
  const at::ScalarType type = type_named(part_of(storage, 1, kName).text);
  const int64_t count = part_of(storage, 4, kInteger).integer;
  constexpr std::string_view kTooShort = "it has a record that is shorter than its tensor";
  const std::optional<at::Tensor> values = array_within(bytes, 0, {count}, type);
  require(values.has_value(), kTooShort);

  const int64_t offset = part_of(call, 1, kInteger).integer;
  const Shape sizes = numbers_in(part_of(call, 2, kSequence));
  const Shape strides = numbers_in(part_of(call, 3, kSequence));
  const std::optional<int64_t> size = byte_count(sizes, type);
  require(size && *size <= bytes.numel() && strides.size() == sizes.size(), kTooShort);
  if (*size == 0) return at::empty(sizes, type);
  require(offset >= 0 && offset < count, kTooShort);
  int64_t room = count - 1 - offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    require(strides[axis] >= 0 && strides[axis] <= (sizes[axis] == 1 ? INT32_MAX + count : room / (sizes[axis] - 1)),
            kTooShort);
    room -= strides[axis] * (sizes[axis] - 1);
  }
  return values->as_strided(sizes, strides, offset);
}

}  // namespace

NamedTensors read_state_dict(const std::filesystem::path& path) {
  refuse_lfs_pointer(path);
  if (read_start(path, 1) == "\x80")
    throw Error("{} has the format of PyTorch before 1.6; save it again as safetensors", path.string());
  try {
    Archive archive(path);
    require(!archive.has("byteorder") || bytes_of(archive.record("byteorder")) == "little", "it is big-endian");
    const Pickle pickle(bytes_of(archive.record("data.pkl")));
    require(pickle.root().kind == kDictionary);
    NamedTensors tensors;
    for (size_t i = 0; i < pickle.root().items.size(); i += 2) {
      constexpr size_t kMaxNameLength = 1000;
      const std::string_view name = part_of(pickle.root(), i, kText).text;
      require(name.size() <= kMaxNameLength);
      tensors[std::string(name)] = tensor_of(part_of(pickle.root(), i + 1, kCall), archive);
    }
    return tensors;
  } catch (const Error& error) {
    throw Error("{}: {}; download or copy it again, or save it as safetensors", path.string(), error.what());
  }
}

}  // namespace ddim
