#include "io/npz.h"

#include <ATen/ops/empty.h>
#include <zip.h>

#include <list>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/mapped.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

// Of what is read at once. A header can claim any size.
constexpr int64_t kMaxBytes = int64_t{1} << 31U;

at::Tensor read_values(const NpyHeader& header, const Shape& shape, const ReadBytes& read, const std::string& origin) {
  if (byte_count(shape, header.type).value_or(kMaxBytes + 1) > kMaxBytes)
    throw Error("{} is over the limit of 2 GiB for an array that is read at once", origin);
  const at::Tensor stored = at::empty(shape, header.type);
  if (!read(stored.data_ptr(), stored.nbytes())) throw Error("{} is cut off or damaged; save or copy it again", origin);
  return header.interpret(stored);
}

}  // namespace

ArrayStream stream_rows(const NpyHeader& header, ReadBytes read, std::string origin) {
  if (header.fortran_order || header.shape.empty()) {
    throw Error("{} is not stored row by row; save numpy.ascontiguousarray of it", origin);
  }
  return {header.shape, [header, read = std::move(read), origin = std::move(origin)](int64_t rows) {
            Shape shape = header.shape;
            shape[0] = rows;
            return read_values(header, shape, read, origin);
          }};
}

ArrayStream stream_npy(const fs::path& path) {
  const ReadBytes read = read_bytes_of(path);
  return stream_rows(read_npy_header(read, path), read, path);
}

NpzReader::NpzReader(const fs::path& path) : origin_(path) {
  open_file(path);
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (archive == nullptr) throw Error("{} is cut off, or is not a NumPy archive; save it with numpy.savez", origin_);
  archive_ = {archive, zip_discard};
}

std::vector<std::string> NpzReader::names() const {
  std::vector<std::string> names;
  for (int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.push_back(fs::path(name).replace_extension());
  }
  return names;
}

bool NpzReader::has(const std::string& name) const {
  return zip_name_locate(archive_.get(), (name + ".npy").c_str(), 0) >= 0;
}

std::pair<NpyHeader, ReadBytes> NpzReader::open(const std::string& name) const {
  zip_file_t* opened = zip_fopen(archive_.get(), (name + ".npy").c_str(), 0);
  if (opened == nullptr) throw Error("{} has no readable array {:.60}", origin_, name);
  const std::shared_ptr<zip_file_t> entry(opened, [archive = archive_](zip_file_t* file) { zip_fclose(file); });
  const ReadBytes read = [entry](void* buffer, size_t size) {
    return std::cmp_equal(zip_fread(entry.get(), buffer, size), size);
  };
  return {read_npy_header(read, origin_), read};
}

ArrayStream NpzReader::stream(const std::string& name) const {
  const auto [header, read] = open(name);
  return stream_rows(header, read, origin_);
}

at::Tensor NpzReader::read(const std::string& name) const {
  const auto [header, read] = open(name);
  return read_values(header, header.shape, read, origin_);
}

void write_npz(const fs::path& path, const NpzEntries& entries) {
  constexpr uint16_t kFirstOf1980 = (1U << 5U) | 1U;
  constexpr uint32_t kPlainFile = 0100644U << 16U;
  const fs::path target = real_path(path);
  fs::create_directories(target.parent_path());
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(target.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                         zip_discard);
  const auto require = [&](bool success) {
    if (!success)
      throw Error("cannot write {}: {}", path.string(), archive ? zip_strerror(archive.get()) : "it cannot be opened");
  };
  require(archive != nullptr);
  std::list<std::string> buffers;
  for (const auto& [name, content] : entries) {
    zip_source_t* source = nullptr;
    if (const auto* tensor = std::get_if<at::Tensor>(&content)) {
      const std::string& bytes = buffers.emplace_back(
          npy_header(tensor->sizes().vec(), tensor->scalar_type()).append(bytes_of(tensor->contiguous())));
      source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    } else {
      source = zip_source_file(archive.get(), std::get<fs::path>(content).c_str(), 0, ZIP_LENGTH_TO_END);
    }
    const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_dostime(archive.get(), index, 0, kFirstOf1980, 0) == 0 &&
            zip_file_set_external_attributes(archive.get(), index, 0, ZIP_OPSYS_UNIX, kPlainFile) == 0);
  }
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

}  // namespace ddim
