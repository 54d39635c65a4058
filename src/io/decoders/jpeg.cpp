// clang-format off: jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <c10/util/ScopeExit.h>

#include <array>

#include "ddim/base/error.h"
#include "io/decoders/decoders.h"

namespace ddim {
namespace {

[[noreturn]] void fail(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  jpeg->err->format_message(jpeg, cause.data());
  throw Error("it is not a whole JPEG of 8 bits ({})", cause.data());
}

// Cameras and scanners write many files that draw a warning. Only a missing end leaves pixels unknown.
void hear(j_common_ptr jpeg, int /*level*/) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) fail(jpeg);
}

// Each is a pass over the whole picture, and a progressive JPEG has about ten.
void limit_scans(j_common_ptr jpeg) {
  constexpr int kMaxScans = 500;
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
    throw Error("it is over the limit of {} scans", kMaxScans);
}

// The four values are stored inverted, as Adobe's programs do.
void from_cmyk(const std::vector<uint8_t>& inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (size_t colour = 0; colour < 3; ++colour) *rgb++ = (inks[i + colour] * inks[i + 3] + 127) / 255;
  }
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = fail;
  errors.emit_message = hear;
  const auto cleanup = c10::make_scope_exit([&] { jpeg_destroy_decompress(&jpeg); });
  jpeg_create_decompress(&jpeg);
  jpeg_progress_mgr progress{};
  progress.progress_monitor = limit_scans;
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.out_color_space == JCS_UNKNOWN) throw Error("it is a JPEG that is not grey, RGB or CMYK");

  Decoded decoded{canvas(jpeg.image_height, jpeg.image_width, jpeg.out_color_space == JCS_GRAYSCALE ? 1 : 3)};
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr && decoded.exif.empty();
       marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif")) decoded.exif = data;
  }
  jpeg_start_decompress(&jpeg);
  std::vector<uint8_t> inks(jpeg.out_color_space == JCS_CMYK ? size_t{4} * jpeg.output_width : 0);
  while (jpeg.output_scanline < jpeg.output_height) {
    uint8_t* const row = decoded.pixels.data_ptr<uint8_t>() + jpeg.output_scanline * decoded.pixels.stride(0);
    JSAMPROW target = inks.empty() ? row : inks.data();
    jpeg_read_scanlines(&jpeg, &target, 1);
    from_cmyk(inks, row);
  }
  return decoded;
}

}  // namespace ddim
