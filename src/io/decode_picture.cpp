#include "io/decode_picture.h"

#include <ATen/ops/empty.h>
#include <png.h>
#include <turbojpeg.h>

#include "ddim/error.h"
#include "io/file.h"

namespace ddim {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 27U;
constexpr uintmax_t kMaxFileBytes = 1U << 30U;

at::Tensor canvas(int64_t height, int64_t width, int64_t channels) {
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
  const int64_t channels = (image.format & PNG_FORMAT_FLAG_COLOR) != 0 ? 3 : 1;
  image.format = channels == 3 ? PNG_FORMAT_RGBA : PNG_FORMAT_GA;
  // Otherwise 16-bit values would be taken for linear light and brightened.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  const at::Tensor pixels = canvas(image.height, image.width, channels + 1);
  require(png_image_finish_read(&image, nullptr, pixels.data_ptr(), 0, nullptr));
  return pixels.narrow(2, 0, channels);
}

at::Tensor decode_jpeg(const std::string& bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto require = [&](int status) {
    if (status != 0) throw Error("it is not a whole grey or RGB JPEG ({})", tj3GetErrorStr(decoder.get()));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  require(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  const bool grey = tj3Get(decoder.get(), TJPARAM_COLORSPACE) == TJCS_GRAY;
  at::Tensor pixels =
      canvas(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), grey ? 1 : 3);
  require(
      tj3Decompress8(decoder.get(), data, bytes.size(), pixels.data_ptr<uint8_t>(), 0, grey ? TJPF_GRAY : TJPF_RGB));
  return pixels;
}

}  // namespace

bool has_picture_extension(const std::filesystem::path& path) {
  const std::string extension = lower_extension(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

at::Tensor decode_picture(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, kMaxFileBytes);
  // By content: some data sets have PNGs named .JPEG.
  return within(path.string(), [&] { return bytes.starts_with("\xff\xd8") ? decode_jpeg(bytes) : decode_png(bytes); });
}

}  // namespace ddim
