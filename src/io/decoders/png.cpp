#include <c10/util/ScopeExit.h>
#include <png.h>

#include <cstring>

#include "ddim/base/error.h"
#include "io/decoders/decoders.h"

namespace ddim {
namespace {

// libpng sees a chunk after the pixels only if the file is whole to its end, which Pillow does not ask.
std::string exif_of(std::string_view png) {
  constexpr size_t kSignature = 8;
  constexpr size_t kFraming = 12;
  for (size_t place = kSignature; place + kFraming <= png.size();) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(&png[place]));
    if (png.substr(place + 4, 4) == "eXIf") return std::string(png.substr(place + 8, length));
    place += kFraming + length;
  }
  return "";
}

void read_next(png_structp png, png_bytep to, size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "it is cut off");
  std::memcpy(to, rest.data(), size);
  rest.remove_prefix(size);
}

}  // namespace

Decoded decode_png(std::string_view bytes) {
  const auto fail = [](png_structp, const char* cause) { throw Error("it is not a whole PNG ({})", cause); };
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  const auto cleanup = c10::make_scope_exit([&] { png_destroy_read_struct(&png, &info, nullptr); });
  if (info == nullptr) throw std::bad_alloc();
  std::string_view rest = bytes;
  png_set_read_fn(png, &rest, read_next);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const at::Tensor pixels =
      canvas(png_get_image_height(png, info), png_get_image_width(png, info), png_get_channels(png, info));
  for (int64_t row = 0; row < passes * pixels.size(0); ++row)
    png_read_row(png, pixels.data_ptr<uint8_t>() + row % pixels.size(0) * pixels.stride(0), nullptr);
  return {pixels, exif_of(bytes)};
}

}  // namespace ddim
