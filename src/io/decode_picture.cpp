#include "io/decode_picture.h"

#include <ATen/ops/empty.h>
#include <libexif/exif-data.h>

#include "ddim/base/error.h"
#include "io/decoders/decoders.h"
#include "io/file.h"

namespace ddim {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 27U;
constexpr uintmax_t kMaxFileBytes = 1U << 30U;

// By content: some data sets have PNGs named .JPEG.
Decoded decode(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(bytes);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes);
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  throw Error("it is not a {} file", kPictureFormats);
}

at::Tensor upright(const Decoded& decoded) {
  constexpr std::string_view kStart{"Exif\0\0", 6};
  at::Tensor pixels = decoded.pixels;
  const std::string exif = std::string(decoded.exif.starts_with(kStart) ? "" : kStart) + decoded.exif;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return pixels;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  const auto among = [&](std::initializer_list<int> values) { return std::ranges::count(values, orientation) > 0; };
  if (among({5, 6, 7, 8})) pixels = pixels.transpose(0, 1);
  if (among({2, 3, 6, 7})) pixels = pixels.flip(1);
  return among({3, 4, 7, 8}) ? pixels.flip(0) : pixels;
}

}  // namespace

at::Tensor canvas(int64_t height, int64_t width, int64_t channels) {
  if (height < 1 || width < 1) throw Error("it is cut off before its pixels");
  if (height > kMaxPixels / width) throw Error("it is over the limit of {} pixels", kMaxPixels);
  return at::empty({height, width, channels}, at::kByte);
}

bool has_picture_extension(const std::filesystem::path& path) {
  constexpr std::array kExtensions{".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp"};
  return std::ranges::find(kExtensions, lower_extension(path)) != kExtensions.end();
}

at::Tensor decode_picture(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, kMaxFileBytes);
  return within(path.string(), [&] { return upright(decode(bytes)); });
}

}  // namespace ddim
