#include "commands/quality/judge.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "base/finite.h"
#include "ddim/models/model.h"
#include "io/file.h"
#include "io/fit_picture.h"
#include "io/npy.h"
#include "io/picture.h"
#include "models/bundled.h"
#include "outputs/record.h"
#include "runtime/make_engine.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kValuesAtOnce = 1 << 21;
constexpr int64_t kMaxFeatures = 8192;

fs::path classifier_of(const std::string& model, std::string_view ending = ".pt") {
  return bundled_file("quality", model, ending);
}

at::Tensor network_input(const at::Tensor& pixels, int64_t channels) {
  return to_samples(with_channels(pixels, channels), {});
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
  const fs::path first = list_pictures(path, ignore)[0];
  return record_inside(first) ? std::optional(read_record(first)) : std::nullopt;
}

Judge::Judge(QualityOptions options, const std::string& model_name, EngineOptions engine, Reporter reporter)
    : options_(std::move(options)), engine_options_(std::move(engine)), reporter_(std::move(reporter)) {
  if (options_.features.empty()) {
    options_.features = model_name.empty() ? "mnist" : model_name;
    if (classifier_of(options_.features).empty())
      throw UsageError("no classifier comes with {:.80}; give `features` and `reference`", model_name);
    if (model_name.empty()) reporter_.notify(message("the samples do not name their model; assuming `features` mnist"));
  }
  const fs::path bundled = classifier_of(options_.features);
  if (options_.reference.empty()) options_.reference = classifier_of(options_.features, ".npz");
  module_ = load_module(bundled.empty() ? fs::path(options_.features) : bundled, reporter_.notify);
  features_name_ = bundled.empty() ? module_.identity.name : fmt::format("the {} classifier", options_.features);
}

Statistics Judge::reference() {
  if (options_.reference.empty())
    throw UsageError("there is nothing to compare with; give real pictures or their statistics with `reference`");
  return measure(options_.reference,
                 fs::is_directory(options_.reference) ? std::nullopt : record_of_set(options_.reference));
}

// A set may mix grey and colour pictures, and only the network can say which it takes.
std::pair<std::unique_ptr<Engine>, int64_t> Judge::engine_for(const at::Tensor& pixels) const {
  std::string failure;
  for (const int64_t channels : {3, 1}) {
    try {
      const at::Tensor first = network_input(pixels.narrow(0, 0, 1), channels);
      const Example example{.inputs = {first}, .others = {{first.neg()}}};
      return {make_engine(module_, example, engine_options_, reporter_.notify), channels};
    } catch (const Error& error) {
      if (channels == pixels.size(3)) failure = cause_of(error);
    }
  }
  throw Error("{} does not take pictures of {}x{}; choose other `features` ({:.200})", features_name_, pixels.size(1),
              pixels.size(2), failure);
}

Statistics Judge::measure(const PictureSet& pictures, const std::string& name) {
  constexpr int64_t kFirstRows = 16;
  at::Tensor pixels = pictures.next(std::min(pictures.count, kFirstRows));
  const Shape sides{pixels.size(1), pixels.size(2)};
  if (!engines_.contains(sides)) engines_[sides] = engine_for(pixels);
  const auto& [engine, channels] = engines_[sides];
  const int64_t size = c10::multiply_integers(engine->answer_shape);
  if (size > kMaxFeatures)
    throw Error("{} gives {} features, over the limit of {}; pool them", features_name_, size, kMaxFeatures);
  if (before_measuring) before_measuring(size);
  const Progress progress = reporter_.stage("measuring " + name);
  StatisticsBuilder builder;
  std::unordered_set<size_t> distinct;
  for (int64_t done = 0;;) {
    for (const at::Tensor& picture : pixels.unbind())
      distinct.insert(std::hash<std::string_view>{}(bytes_of(picture.contiguous())));
    const at::Tensor features = engine->run({network_input(pixels, channels)}).view({pixels.size(0), size});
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
  Statistics statistics = builder.finish(module_.identity.hash);
  warn_if_few(statistics, name, reporter_.notify);
  return statistics;
}

Statistics Judge::measure(const fs::path& path, const std::optional<Json>& record) {
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  if (holds_statistics(path)) {
    Statistics statistics = read_statistics(path);
    if (!statistics.features_hash.empty() && statistics.features_hash != module_.identity.hash) {
      throw Error("{} was measured with another network than {}; give that one as `features`", path.string(),
                  features_name_);
    }
    warn_if_few(statistics, name, reporter_.notify);
    return statistics;
  }
  std::optional<Range> range = options_.range;
  if (record) range = field<Range>(field<Json>(field<Json>(*record, "settings"), "training"), "range");
  return measure(open_pictures(path, range, reporter_.notify), name);
}

}  // namespace ddim
