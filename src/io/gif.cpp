#include "io/gif.h"

#include <gif_lib.h>

#include <array>

#include "ddim/base/error.h"

// giflib exports this, but installs no header for it.
extern "C" int GifQuantizeBuffer(  // NOLINT(readability-identifier-naming)
    unsigned width, unsigned height, int* colours, const GifByteType* red, const GifByteType* green,
    const GifByteType* blue, GifByteType* indices, GifColorType* palette);

namespace ddim {
namespace {

constexpr std::string_view kRecordStart = "ddim ";
constexpr int kBits = 8;
constexpr int kColours = 1 << kBits;
constexpr int64_t kMaxSide = 65535;
constexpr int kFrameCentiseconds = 10;
constexpr int kRestCentiseconds = 80;

void require(int status) {
  if (status == GIF_ERROR) throw Error("ran out of memory while encoding a GIF; write a folder instead");
}

void put_frame(GifFileType* gif, const at::Tensor& frame, int centiseconds) {
  const at::Tensor planes = frame.permute({2, 0, 1}).contiguous();
  const auto plane = [&](int channel) { return planes[channel].const_data_ptr<uint8_t>(); };
  std::vector<GifByteType> indices(plane(0), plane(0) + planes[0].numel());
  std::array<GifColorType, kColours> palette{};
  if (int colours = kColours; planes.size(0) == 3) {
    require(GifQuantizeBuffer(gif->SWidth, gif->SHeight, &colours, plane(0), plane(1), plane(2), indices.data(),
                              palette.data()));
  }
  const ColorMapObject own{kColours, kBits, false, palette.data()};
  const GraphicsControlBlock control{DISPOSE_DO_NOT, false, centiseconds, NO_TRANSPARENT_COLOR};
  std::array<GifByteType, 4> block{};
  EGifGCBToExtension(&control, block.data());
  require(EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, block.size(), block.data()));
  require(EGifPutImageDesc(gif, 0, 0, gif->SWidth, gif->SHeight, false, planes.size(0) == 3 ? &own : nullptr));
  require(EGifPutLine(gif, indices.data(), static_cast<int>(indices.size())));
}

void put_endless_loop(GifFileType* gif) {
  require(EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE));
  require(EGifPutExtensionBlock(gif, 11, "NETSCAPE2.0"));
  require(EGifPutExtensionBlock(gif, 3, "\1\0\0"));
  require(EGifPutExtensionTrailer(gif));
}

}  // namespace

std::string encode_gif(const at::Tensor& frames, std::string_view record) {
  if (std::max(frames.size(1), frames.size(2)) > kMaxSide) throw Error("a GIF has at most {} pixels a side", kMaxSide);
  std::string bytes;
  const auto append = [](GifFileType* gif, const GifByteType* data, int size) {
    static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(data), size);
    return size;
  };
  const auto close = [](GifFileType* gif) { EGifCloseFile(gif, nullptr); };
  std::unique_ptr<GifFileType, decltype(close)> gif(EGifOpen(&bytes, append, nullptr));
  require(gif ? GIF_OK : GIF_ERROR);
  EGifSetGifVersion(gif.get(), true);
  std::array<GifColorType, kColours> greys{};
  for (GifByteType level = 0; GifColorType& grey : greys) {
    grey = {level, level, level};
    ++level;
  }
  const ColorMapObject shared{kColours, kBits, false, greys.data()};
  require(EGifPutScreenDesc(gif.get(), static_cast<int>(frames.size(2)), static_cast<int>(frames.size(1)), kBits, 0,
                            &shared));
  put_endless_loop(gif.get());
  require(EGifPutComment(gif.get(), std::string(kRecordStart).append(record).c_str()));
  for (int64_t i = 0; i < frames.size(0); ++i) {
    put_frame(gif.get(), frames[i], i == 0 || i + 1 == frames.size(0) ? kRestCentiseconds : kFrameCentiseconds);
  }
  gif.reset();
  return bytes;
}

std::optional<std::string> read_gif_record(const std::filesystem::path& path) {
  const auto close = [](GifFileType* gif) { DGifCloseFile(gif, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpenFileName(path.c_str(), nullptr));
  for (GifRecordType type{}; gif && DGifGetRecordType(gif.get(), &type) == GIF_OK && type == EXTENSION_RECORD_TYPE;) {
    int code = 0;
    GifByteType* block = nullptr;
    std::string text;
    int status = DGifGetExtension(gif.get(), &code, &block);
    for (; status == GIF_OK && block != nullptr; status = DGifGetExtensionNext(gif.get(), &block)) {
      text.append(reinterpret_cast<const char*>(block) + 1, block[0]);
    }
    if (status != GIF_OK) break;
    if (code == COMMENT_EXT_FUNC_CODE && text.starts_with(kRecordStart)) return text.substr(kRecordStart.size());
  }
  return std::nullopt;
}

}  // namespace ddim
