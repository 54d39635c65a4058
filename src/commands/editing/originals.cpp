#include "commands/editing/originals.h"

#include <ATen/ops/stack.h>
#include <fmt/ranges.h>

#include <map>
#include <mutex>

#include "base/finite.h"
#include "base/text.h"
#include "io/decode_picture.h"
#include "io/file.h"
#include "io/fit_picture.h"
#include "io/picture.h"
#include "io/picture_set.h"
#include "outputs/record.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

// Beyond this, pictures are read again when their turn comes.
constexpr int64_t kKeptBytes = 64 << 20;

bool takes_pictures(const SampleSpace& space) { return is_picture(space.shape) && !space.latent; }

// Floats from 0 to 1 or to 255 would pass for a pale or a glaring picture.
void require_range(const at::Tensor& array, const fs::path& path, Range range) {
  const auto low = array.min().item<double>();
  const auto high = array.max().item<double>();
  const double width = range.high - range.low;
  if (low < range.low - width || high > range.high + width || (range.low < 0 && low >= 0)) {
    throw Error("{} has values from {:.3g} to {:.3g}, but the model's are {} to {}; scale it, or save it as uint8",
                path.string(), low, high, range.low, range.high);
  }
}

// Floats or uint8, with a row for each sample. Pictures have their channels first.
at::Tensor read_array(const fs::path& path, const SampleSpace& space) {
  const Shape& shape = space.shape;
  const bool pictures = takes_pictures(space);
  const ArrayStream stream = open_array(path);
  if (stream.shape.empty() || std::ranges::count(stream.shape, 0) > 0) throw Error("{} is empty", path.string());
  at::Tensor array = stream.next(stream.shape[0]);
  if (array.sizes() == at::IntArrayRef(shape) || (pictures && is_one_picture(stream.shape))) {
    array = array.unsqueeze(0);
  } else if (pictures && array.dim() == 3 && (array.size(0) == 3 || array.size(0) == 4) && shape[0] == 3) {
    throw Error("{} has shape {}, which may be one colour picture or several grey ones; save it as HxWx3 or Nx1xHxW",
                path.string(), fmt::join(stream.shape, "x"));
  }
  const bool fits = array.sizes().slice(1) == at::IntArrayRef(shape);
  if (!pictures && !(fits && array.is_floating_point())) {
    throw Error("{} must hold floats of shape Nx{}", path.string(), fmt::join(shape, "x"));
  }
  if (!fits) array = channels_first(array, path);
  if (pictures && array.scalar_type() != at::kByte && !matches_its_record(path))
    require_range(array, path, space.range);
  return array;
}

bool is_array(const fs::path& path) {
  const std::string extension = lower_extension(path);
  return extension == ".npy" || extension == ".npz" || extension == ".gz" || path.string().ends_with("ubyte");
}

}  // namespace

Originals::Originals(const std::vector<fs::path>& paths, SampleSpace space, const Notify& notify)
    : space_(std::move(space)) {
  for (const fs::path& path : paths) {
    if (fs::is_directory(path)) {
      for (const fs::path& file : list_pictures(path, notify)) add(file, {});
    } else {
      open_file(path);
      add(path, is_array(path) ? read_array(path, space_) : at::Tensor());
    }
  }
}

void Originals::add(const fs::path& path, const at::Tensor& array) {
  if (!array.defined() && !takes_pictures(space_)) {
    throw UsageError("the model works on samples of shape {}, not on pictures; give them as an .npy",
                     fmt::join(space_.shape, "x"));
  }
  sources_.push_back({path, count_, array});
  count_ += array.defined() ? array.size(0) : 1;
}

std::vector<fs::path> Originals::files() const {
  std::vector<fs::path> paths;
  paths.reserve(sources_.size());
  for (const Source& source : sources_) paths.push_back(source.path);
  return paths;
}

std::string Originals::name_of(int64_t index) const {
  const Source& source = source_of(index);
  return source.array.defined() ? fmt::format("row {} of {}", index - source.first, source.path.string())
                                : source.path.string();
}

Json Originals::describe() const { return {{"count", count_}, {"hash", hash_files(files())}}; }

const Originals::Source& Originals::source_of(int64_t index) const {
  return *std::prev(std::ranges::upper_bound(sources_, index, {}, &Source::first));
}

at::Tensor Originals::read(int64_t index, const Notify& note) const {
  const Source& source = source_of(index);
  const auto sample_of = [&](const at::Tensor& pixels) {
    return to_samples(fit_to_shape(pixels, space_.shape, note), space_.range)[0];
  };
  if (!source.array.defined()) return sample_of(decode_picture(source.path));
  const at::Tensor row = source.array[index - source.first];
  if (row.scalar_type() == at::kByte) return sample_of(row.permute({1, 2, 0}));
  const at::Tensor values = row.to(at::kFloat);
  if (!all_finite(values)) throw Error("{} holds values that are not finite", source.path.string());
  return values.sizes() == at::IntArrayRef(space_.shape) ? values
                                                         : sample_of(to_pixels(values.unsqueeze(0), space_.range)[0]);
}

at::Tensor Originals::pixels_of(int64_t index) const {
  return takes_pictures(space_) ? to_pixels(read(index, ignore).unsqueeze(0), space_.range)[0] : at::Tensor();
}

Rows Originals::load(int64_t used, const Engine& engine, const Reporter& reporter) const {
  constexpr int64_t kPicturesAtOnce = 8;
  const int64_t bytes = c10::multiply_integers(space_.shape) * static_cast<int64_t>(sizeof(float));
  std::vector<at::Tensor> kept(std::min(used, kKeptBytes / bytes));
  std::map<std::string, std::pair<int64_t, int64_t>> count_and_example;
  std::mutex noting;
  double done = 0;
  const Progress progress = reporter.stage("reading");
  engine.for_each_batch(used, kPicturesAtOnce, [&](const Worker&, int64_t first, int64_t size) {
    for (int64_t index = first; index < first + size; ++index) {
      const at::Tensor sample = read(index, [&](std::string_view change) {
        const std::scoped_lock lock(noting);
        auto& [count, example] = count_and_example[std::string(change)];
        ++count;
        example = index;
      });
      if (index < std::ssize(kept)) kept[index] = sample;
      const std::scoped_lock lock(noting);
      progress(++done / static_cast<double>(used));
    }
  });
  for (const auto& [change, pictures] : count_and_example) {
    reporter.notify(pictures.first == 1 ? fmt::format("{} was {}", name_of(pictures.second), change)
                                        : fmt::format("{} pictures were {}", pictures.first, change));
  }
  return [all = std::make_shared<const Originals>(*this), used,
          kept = std::make_shared<const std::vector<at::Tensor>>(std::move(kept))](std::span<const int64_t> indices) {
    std::vector<at::Tensor> rows;
    for (const int64_t index : indices) {
      const int64_t own = index % used;
      rows.push_back(own < std::ssize(*kept) ? (*kept)[own] : all->read(own, ignore));
    }
    return at::stack(rows);
  };
}

}  // namespace ddim
