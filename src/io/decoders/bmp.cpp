#include <algorithm>
#include <cstring>

#include "ddim/base/error.h"
#include "io/decoders/decoders.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb_image.h>

namespace ddim {
namespace {

// A field of the header, which is little-endian. It is zero beyond the file's end.
template <class Integer>
int64_t field_at(std::string_view bytes, size_t place) {
  Integer value = 0;
  if (place + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[place], sizeof value);
  return value;
}

}  // namespace

Decoded decode_bmp(std::string_view bytes) {
  constexpr int64_t kFileHeader = 14;
  constexpr int64_t kOldestHeader = 12;
  const int64_t header = field_at<uint32_t>(bytes, kFileHeader);
  const bool oldest = header == kOldestHeader;
  const int64_t width = oldest ? field_at<uint16_t>(bytes, 18) : field_at<int32_t>(bytes, 18);
  const int64_t height = std::abs(oldest ? field_at<uint16_t>(bytes, 20) : field_at<int32_t>(bytes, 22));
  const int64_t bits = field_at<uint16_t>(bytes, oldest ? 24 : 28);
  const int64_t compression = oldest ? 0 : field_at<uint32_t>(bytes, 30);
  const bool has_masks = compression == 3;
  if ((compression != 0 && !has_masks) || (oldest && bits <= 8))
    throw Error("it is a compressed or very old BMP; save it as a PNG");

  // Without masks, a fourth byte is padding and not alpha.
  const at::Tensor pixels = canvas(height, width, has_masks ? 4 : 3);
  // stb would make up what is missing, of the pixels or of their palette.
  const int64_t start = field_at<uint32_t>(bytes, 10);
  if (start + (width * bits + 31) / 32 * 4 * (height - 1) + (width * bits + 7) / 8 > std::ssize(bytes) ||
      (bits <= 8 && start < kFileHeader + header + 4))
    throw Error("it is not a whole BMP");
  std::array<int, 3> found{};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> data(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), static_cast<int>(bytes.size()),
                            found.data(), &found[1], &found[2], static_cast<int>(pixels.size(2))),
      stbi_image_free);
  if (!data || found[0] != width || found[1] != height) throw Error("it is a BMP of an unusual kind; save it as a PNG");
  std::copy_n(data.get(), pixels.numel(), pixels.data_ptr<uint8_t>());
  return {pixels};
}

}  // namespace ddim
