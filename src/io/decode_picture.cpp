#include "io/decode_picture.h"

#include <ATen/ops/empty.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include "ddim/error.h"
#include "io/file.h"

namespace ddim {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 27U;
constexpr uintmax_t kMaxFileBytes = 1U << 30U;
// Each is a pass over the whole picture, and a progressive JPEG has about ten.
constexpr int kMaxScans = 500;

at::Tensor canvas(int64_t height, int64_t width, int64_t channels) {
  if (height < 1 || width < 1) throw Error("it is cut off before its pixels");
  if (height * width > kMaxPixels) throw Error("it is over the limit of {} pixels", kMaxPixels);
  return at::empty({height, width, channels}, at::kByte);
}

at::Tensor decode_png(const std::string& bytes) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, decltype(&png_image_free)> cleanup(&image, png_image_free);
  const auto require = [&](int success) {
    if (success == 0) throw Error("it is not a whole PNG or JPEG ({})", static_cast<const char*>(image.message));
  };
  require(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format &= PNG_FORMAT_FLAG_COLOR | PNG_FORMAT_FLAG_ALPHA;
  // Otherwise 16-bit values would be taken for linear light and brightened.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  at::Tensor pixels = canvas(image.height, image.width, PNG_IMAGE_PIXEL_CHANNELS(image.format));
  require(png_image_finish_read(&image, nullptr, pixels.data_ptr(), 0, nullptr));
  return pixels;
}

at::Tensor decode_jpeg(const std::string& bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto require = [&](int status) {
    if (status != 0) throw Error("it is not a whole grey or RGB JPEG ({})", tj3GetErrorStr(decoder.get()));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  require(tj3Set(decoder.get(), TJPARAM_SCANLIMIT, kMaxScans));
  require(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const bool grey = tj3Get(decoder.get(), TJPARAM_COLORSPACE) == TJCS_GRAY;
  at::Tensor pixels =
      canvas(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), grey ? 1 : 3);
  require(
      tj3Decompress8(decoder.get(), data, bytes.size(), pixels.data_ptr<uint8_t>(), 0, grey ? TJPF_GRAY : TJPF_RGB));
  return pixels;
}

// In the form that libexif takes.
std::string exif_of_png(std::string_view png) {
  constexpr size_t kSignature = 8;
  constexpr size_t kFraming = 12;
  for (size_t place = kSignature; place + kFraming <= png.size();) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(&png[place]));
    if (png.substr(place + 4, 4) == "eXIf") return std::string("Exif\0\0", 6).append(png.substr(place + 8, length));
    place += kFraming + length;
  }
  return "";
}

// `exif` is a whole JPEG, or just the data.
at::Tensor upright(at::Tensor pixels, std::string_view exif) {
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

bool has_picture_extension(const std::filesystem::path& path) {
  const std::string extension = lower_extension(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

at::Tensor decode_picture(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, kMaxFileBytes);
  // By content: some data sets have PNGs named .JPEG.
  return within(path.string(), [&] {
    return bytes.starts_with("\xff\xd8") ? upright(decode_jpeg(bytes), bytes)
                                         : upright(decode_png(bytes), exif_of_png(bytes));
  });
}

}  // namespace ddim
