#include "tasks/quality/judge.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include <unordered_set>

#include "io/file.h"
#include "io/npy.h"
#include "io/png.h"
#include "models/torchscript.h"
#include "sampling/finite.h"
#include "tasks/record.h"
#include "tasks/workers.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kValuesAtOnce = 1 << 21;
constexpr int64_t kMaxFeatures = 8192;

fs::path bundled_file(const std::string& name, std::string_view ending) {
  return fs::path(DDIM_MODELS) / "quality" / (name + std::string(ending));
}

bool is_bundled(const std::string& name) {
  return name.find('/') == std::string::npos && fs::exists(bundled_file(name, ".pt"));
}

// N x C x H x W, from -1 to 1.
at::Tensor network_input(const at::Tensor& pixels, int64_t channels) {
  at::Tensor values = pixels.to(at::kFloat);
  if (values.size(3) > channels) values = values.matmul(at::tensor({0.299F, 0.587F, 0.114F})).round().unsqueeze(3);
  return values.expand({-1, -1, -1, channels}).permute({0, 3, 1, 2}).div(127.5).sub(1).contiguous();
}

void warn_if_few(const Statistics& statistics, const std::string& name, const Notify& notify) {
  const int64_t enough = std::max<int64_t>(2000, 4 * statistics.mean.numel());
  if (statistics.count == 0 || statistics.count >= enough) return;
  notify(fmt::format("{} has {} pictures, too few for a sound figure: it will be too high; use {} or more", name,
                     statistics.count, enough));
}

}  // namespace

std::optional<Json> record_of_set(const fs::path& path) {
  if (!fs::is_directory(path)) return matches_its_record(path) ? std::optional(read_record(path)) : std::nullopt;
  const std::vector<fs::path> files = pictures_in(path);
  return !files.empty() && lower_extension(files[0]) == ".png" && read_png_record(files[0])
             ? std::optional(read_record(files[0]))
             : std::nullopt;
}

Judge::Judge(QualityOptions options, const std::string& model_name, const EngineOptions& engine, Reporter reporter)
    : options_(std::move(options)), engine_options_(engine), reporter_(std::move(reporter)) {
  engine_options_.precision = Precision::kFloat32;
  if (options_.features.empty()) {
    options_.features = model_name.empty() ? "mnist" : model_name;
    if (!is_bundled(options_.features))
      throw UsageError("no classifier comes with {:.80}; give --features and --reference", model_name);
    if (model_name.empty()) reporter_.notify("the samples do not name their model; assuming --features mnist");
  }
  const bool bundled = is_bundled(options_.features);
  const fs::path path = bundled ? bundled_file(options_.features, ".pt") : fs::path(options_.features);
  if (bundled && options_.reference.empty()) options_.reference = bundled_file(options_.features, ".npz");
  module_ = load_torchscript(path).module;
  features_name_ = bundled ? fmt::format("the {} classifier", options_.features) : path.filename().string();
  features_hash_ = hash_files({&path, 1});
}

Statistics Judge::reference() const {
  if (!has_reference())
    throw UsageError("there is nothing to compare with; give real pictures or their statistics with --reference");
  return measure(options_.reference);
}

// A set may mix grey and colour pictures, and only the network can say which it takes.
std::pair<Engine, int64_t> Judge::engine_for(const at::Tensor& pixels) const {
  std::string failure;
  for (const int64_t channels : {3, 1}) {
    try {
      return {
          make_engine(module_, {{network_input(pixels.narrow(0, 0, 1), channels)}}, engine_options_, reporter_.notify),
          channels};
    } catch (const Error& error) {
      if (channels == pixels.size(3)) failure = cause_of(error);
    }
  }
  throw Error("{} does not take pictures of {}x{}; choose other --features ({:.200})", features_name_, pixels.size(1),
              pixels.size(2), failure);
}

Statistics Judge::measure(const PictureSet& pictures, const std::string& name) const {
  constexpr int64_t kFirstRows = 16;
  at::Tensor pixels = pictures.next(std::min(pictures.count, kFirstRows));
  const auto [engine, channels] = engine_for(pixels);
  const int64_t size = c10::multiply_integers(engine.answer_shape);
  if (size > kMaxFeatures)
    throw Error("{} gives {} features, over the limit of {}; pool them", features_name_, size, kMaxFeatures);
  const Progress progress = reporter_.stage("measuring " + name);
  StatisticsBuilder builder;
  std::unordered_set<size_t> distinct;
  for (int64_t done = 0;;) {
    for (const at::Tensor& picture : pixels.unbind()) distinct.insert(std::hash<std::string_view>{}(bytes_of(picture)));
    const at::Tensor features = at::empty({pixels.size(0), size});
    for_each_batch(engine, pixels.size(0), engine.batch, [&](const Worker& worker, int64_t first, int64_t count) {
      features.narrow(0, first, count)
          .copy_(worker.network({network_input(pixels.narrow(0, first, count), channels)}).view({count, size}));
    });
    if (!all_finite(features))
      throw Error("the features of {} are not finite; check the weights of {}", name, features_name_);
    builder.add(features);
    done += pixels.size(0);
    progress(static_cast<double>(done) / static_cast<double>(pictures.count));
    if (done == pictures.count) break;
    pixels = pictures.next(
        std::min(pictures.count - done, std::max<int64_t>(kValuesAtOnce / pixels[0].numel(), kFirstRows)));
  }
  if (const int64_t repeats = pictures.count - std::ssize(distinct); repeats > 0) {
    reporter_.notify(fmt::format("{} of the {} pictures in {} are repeats, which distorts the figure; check the seeds",
                                 repeats, pictures.count, name));
  }
  Statistics statistics = builder.finish(features_hash_);
  warn_if_few(statistics, name, reporter_.notify);
  return statistics;
}

Statistics Judge::measure(const fs::path& path) const {
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  if (holds_statistics(path)) {
    Statistics statistics = read_statistics(path);
    if (!statistics.features_hash.empty() && statistics.features_hash != features_hash_) {
      throw Error("{} was measured with another network than {}; give that one as --features", path.string(),
                  features_name_);
    }
    warn_if_few(statistics, name, reporter_.notify);
    return statistics;
  }
  std::optional<Range> range = options_.range;
  if (const std::optional<Json> record = fs::is_directory(path) ? std::nullopt : record_of_set(path)) {
    const auto ends = field<std::array<double, 2>>(field<Json>(field<Json>(*record, "settings"), "training"), "range");
    range = {ends[0], ends[1]};
  }
  return measure(open_pictures(path, range), name);
}

}  // namespace ddim
