#include "commands/eval.h"

#include "io/file.h"
#include "outputs/ownership.h"

namespace ddim {

Evaluation eval(const EvalOptions& options, const Reporter& reporter) {
  const bool saves = !options.statistics.path.empty();
  if (saves) {
    if (lower_extension(options.statistics.path) != ".npz")
      throw UsageError("`save_statistics` needs a name that ends in .npz");
    check_new_file(options.statistics, 1);
  }
  if (!std::filesystem::is_directory(options.samples)) open_file(options.samples);
  const std::optional<Json> record = record_of_set(options.samples);
  const std::string model =
      record ? field<std::string>(field<Json>(field<Json>(*record, "settings"), "model"), "name") : "";
  Judge judge(options.quality, model, options.engine, reporter);
  const std::optional<Statistics> reference =
      !saves || !options.quality.reference.empty() ? std::optional(judge.reference()) : std::nullopt;
  std::optional<Ownership> owner;
  if (saves) {
    owner.emplace(std::vector{options.statistics.path}, reporter);
    judge.before_measuring = [&](int64_t features) { check_new_file(options.statistics, statistics_bytes(features)); };
  }
  const Statistics samples = judge.measure(options.samples, record);

  Evaluation result{judge.features_name(), samples.mean.numel(), samples.count};
  if (saves) {
    if (!options.statistics.overwrite) owner->set_aside({&options.statistics.path, 1});
    owner->confirm();
    write_statistics(options.statistics.path, samples);
    result.files.push_back(options.statistics.path);
  }
  if (reference) {
    result.frechet_distance = frechet_distance(samples, *reference);
    result.reference_count = reference->count;
  }
  return result;
}

}  // namespace ddim
