#include <webp/demux.h>

#include <algorithm>

#include "ddim/base/error.h"
#include "io/decoders/decoders.h"

namespace ddim {

Decoded decode_webp(std::string_view bytes) {
  const auto require = [](bool success) {
    if (!success) throw Error("it is not a whole WebP");
  };
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  require(WebPGetInfo(data.bytes, data.size, &width, &height) != 0);
  Decoded decoded{canvas(height, width, 4)};

  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  uint8_t* frame = nullptr;
  int time = 0;
  require(decoder && WebPAnimDecoderGetInfo(decoder.get(), &info) != 0 && std::cmp_equal(info.canvas_width, width) &&
          std::cmp_equal(info.canvas_height, height) && WebPAnimDecoderGetNext(decoder.get(), &frame, &time) != 0);
  std::copy_n(frame, decoded.pixels.numel(), decoded.pixels.data_ptr<uint8_t>());

  if (WebPChunkIterator chunk{}; WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &chunk) != 0) {
    decoded.exif.assign(reinterpret_cast<const char*>(chunk.chunk.bytes), chunk.chunk.size);
    WebPDemuxReleaseChunkIterator(&chunk);
  }
  return decoded;
}

}  // namespace ddim
