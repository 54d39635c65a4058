#include "io/png.h"

#include <arpa/inet.h>
#include <zlib.h>

#include <cstdlib>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/json.h"

namespace {

// stb's own deflate is several times slower, which shows on a path picture. stb frees the result.
unsigned char* deflated(const unsigned char* data, int size, int* deflated_size, int /*quality*/) {
  uLongf length = compressBound(size);
  auto* bytes = static_cast<unsigned char*>(std::malloc(length));
  if (bytes == nullptr || compress2(bytes, &length, data, size, Z_BEST_SPEED) != Z_OK) {
    std::free(bytes);
    return nullptr;
  }
  *deflated_size = static_cast<int>(length);
  return bytes;
}

}  // namespace

#define STBIW_ZLIB_COMPRESS deflated
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace ddim {
namespace {

// The signature and the IHDR chunk, after which the record goes.
constexpr size_t kRecordOffset = 33;
constexpr std::string_view kChunkStart{"tEXtddim\0", 9};
constexpr size_t kTypeBytes = 4;

std::string big_endian(uint32_t value) {
  value = htonl(value);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::string encode_png(const at::Tensor& pixels, std::string_view record) {
  const at::Tensor dense = pixels.contiguous();
  std::string png;
  const auto append = [](void* target, void* data, int size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &png, static_cast<int>(dense.size(1)), static_cast<int>(dense.size(0)),
                             static_cast<int>(dense.size(2)), dense.const_data_ptr<uint8_t>(), 0) == 0) {
    throw Error("ran out of memory while encoding a PNG; write a folder instead");
  }
  if (record.empty()) return png;
  std::string chunk = std::string(kChunkStart).append(record);
  const uint32_t checksum =
      stbiw__crc32(reinterpret_cast<unsigned char*>(chunk.data()), static_cast<int>(chunk.size()));
  return png.insert(kRecordOffset, big_endian(chunk.size() - kTypeBytes) + chunk + big_endian(checksum));
}

std::optional<std::string> read_png_record(const std::filesystem::path& path) {
  std::ifstream file = open_file(path);
  uint32_t length = 0;
  std::string start(kChunkStart.size(), ' ');
  file.seekg(kRecordOffset).read(reinterpret_cast<char*>(&length), sizeof length).read(start.data(), std::ssize(start));
  const uintmax_t size = uintmax_t{ntohl(length)} + kTypeBytes;
  if (!file || start != kChunkStart || size < start.size() ||
      size > std::min<uintmax_t>(std::filesystem::file_size(path), kMaxJsonBytes))
    return std::nullopt;
  std::string record(size - start.size(), ' ');
  if (!file.read(record.data(), std::ssize(record))) return std::nullopt;
  return record;
}

bool is_whole_png(const std::filesystem::path& path) {
  constexpr std::string_view kEnd = "IEND\xae\x42\x60\x82";
  std::string end(kEnd.size(), ' ');
  return open_file(path).seekg(-std::ssize(end), std::ios::end).read(end.data(), std::ssize(end)) && end == kEnd;
}

}  // namespace ddim
