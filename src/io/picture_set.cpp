#include "io/picture_set.h"

#include <ATen/ops/stack.h>
#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <set>

#include "base/text.h"
#include "ddim/base/error.h"
#include "io/decode_picture.h"
#include "io/file.h"
#include "io/fit_picture.h"
#include "io/picture.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kMostChannels = 4;

struct Listing {
  std::vector<fs::path> pictures;
  std::vector<fs::path> others;
  // A link may lead back to a folder that is already listed.
  std::set<fs::path> visited;

  void add(const fs::path& folder) {
    if (!visited.insert(fs::canonical(folder)).second) return;
    std::vector<fs::directory_entry> entries(fs::directory_iterator(folder), {});
    std::ranges::sort(entries);
    for (const fs::directory_entry& entry : entries) {
      std::error_code unreachable;
      if (entry.path().filename().string().starts_with('.')) continue;
      if (entry.is_directory(unreachable)) {
        add(entry.path());
      } else {
        (has_picture_extension(entry.path()) && entry.is_regular_file(unreachable) ? pictures : others)
            .push_back(entry.path());
      }
    }
  }
};

PictureSet open_folder(const fs::path& folder, const Notify& notify) {
  const std::vector<fs::path> files = list_pictures(folder, notify);
  return {std::ssize(files),
          [files, size = decode_picture(files[0]).sizes().slice(0, 2).vec(), done = size_t{0}](int64_t rows) mutable {
            std::vector<at::Tensor> pictures;
            int64_t channels = 1;
            for (const fs::path& file : std::span(files).subspan(std::exchange(done, done + rows), rows)) {
              const at::Tensor& picture = pictures.emplace_back(without_alpha(decode_picture(file)));
              if (picture.sizes().slice(0, 2) != at::IntArrayRef(size)) {
                throw Error("{} is {}x{}, but {} is {}; resize the pictures to one size", file.string(),
                            picture.size(0), picture.size(1), files[0].string(), fmt::join(size, "x"));
              }
              channels = std::max(channels, picture.size(2));
            }
            for (at::Tensor& picture : pictures) picture = picture.expand({-1, -1, channels});
            return at::stack(pictures);
          }};
}

// zlib reads a file that is not compressed as it is.
ArrayStream open_idx(const fs::path& path) {
  constexpr uint32_t kBytesInThreeAxes = 0x803;
  open_file(path);
  const std::shared_ptr<gzFile_s> file(gzopen(path.c_str(), "rb"), gzclose);
  const ReadBytes read = [file](void* buffer, size_t size) { return gzfread(buffer, 1, size, file.get()) == size; };
  std::array<uint32_t, 4> header{};
  if (!read(header.data(), sizeof header) || ntohl(header[0]) != kBytesInThreeAxes) {
    throw Error("{} is not a set of pictures; give a folder, an .npz, an .npy or an IDX file of images", path.string());
  }
  return stream_rows({at::kByte, false, false, {ntohl(header[1]), ntohl(header[2]), ntohl(header[3])}, sizeof header},
                     read, path);
}

// Floats from 0 to 1 or to 255 would be misread as the usual -1 to 1.
void require_usual_range(const at::Tensor& values, const fs::path& path) {
  const auto low = values.min().item<double>();
  const auto high = values.max().item<double>();
  if (low >= 0 || high > 4)
    throw Error("{} has values from {:.3g} to {:.3g}; give their range with `range` LOW,HIGH", path.string(), low,
                high);
}

}  // namespace

ArrayStream open_array(const fs::path& path) {
  const std::string extension = lower_extension(path);
  if (extension == ".npy") {
    const at::Tensor array = read_npy(path);
    return {array.sizes().vec(), [array, done = int64_t{0}](int64_t rows) mutable {
              return array.narrow(0, std::exchange(done, done + rows), rows);
            }};
  }
  if (extension != ".npz") return open_idx(path);
  const NpzReader archive(path);
  const std::vector<std::string> names = archive.names();
  if (!archive.has("arr_0") && names.size() != 1) {
    throw Error("{} has no arr_0, and it is unclear which of its {} arrays holds the pictures", path.string(),
                names.size());
  }
  return archive.stream(names.size() == 1 ? names[0] : "arr_0");
}

bool is_one_picture(const Shape& shape) {
  return shape.size() == 2 || (shape.size() == 3 && shape[2] <= kMostChannels);
}

at::Tensor channels_first(const at::Tensor& pictures, const fs::path& path) {
  const Shape row = pictures.sizes().slice(1).vec();
  if (pictures.numel() > 0 && is_one_picture(row))
    return row.size() == 2 ? pictures.unsqueeze(1) : pictures.permute({0, 3, 1, 2});
  if (pictures.numel() > 0 && is_picture(row)) return pictures;
  throw Error("{} has rows of shape {}, not that of grey or RGB pictures", path.string(), fmt::join(row, "x"));
}

std::vector<fs::path> list_pictures(const fs::path& folder, const Notify& notify) {
  Listing listing;
  listing.add(folder);
  if (listing.pictures.empty()) throw Error("{} has no {} files", folder.string(), kPictureFormats);
  if (!listing.others.empty()) {
    notify(fmt::format("left out {} other than {}, such as {}", counted(std::ssize(listing.others), "file"),
                       kPictureFormats, listing.others[0].string()));
  }
  return listing.pictures;
}

PictureSet open_pictures(const fs::path& path, std::optional<Range> range, const Notify& notify) {
  if (fs::is_directory(path)) return open_folder(path, notify);
  const ArrayStream array = open_array(path);
  if (array.shape.empty() || array.shape[0] == 0) throw Error("{} is empty", path.string());
  if (is_one_picture(array.shape))
    throw Error("{} has shape {}, that of one picture and not of a set", path.string(), fmt::join(array.shape, "x"));
  return {array.shape[0], [=](int64_t rows) mutable {
            at::Tensor values = channels_first(array.next(rows), path);
            if (values.size(1) % 2 == 0) values = values.slice(1, 0, -1);
            if (values.scalar_type() == at::kByte) return values.permute({0, 2, 3, 1}).contiguous();
            if (!values.isfinite().all().item<bool>())
              throw Error("{} holds values that are not finite", path.string());
            if (!range) require_usual_range(values, path);
            range = range.value_or(Range{});
            return to_pixels(values.to(at::kFloat), *range);
          }};
}

}  // namespace ddim
