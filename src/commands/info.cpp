#include "commands/info.h"

#include "base/stopwatch.h"
#include "outputs/record.h"

namespace ddim {

ModelInfo describe_model(const JobOptions& options, const Reporter& reporter) {
  const Stopwatch stopwatch;
  Model model = load_model(options.model, options.training, reporter);
  const std::vector<SolverOptions> like_diffusers = model.like_diffusers;
  const Job job = make_job(std::move(model), options, reporter);
  const Sampler& sampler = *job.sampler;
  Training training = sampler.training();
  training.clip = training.clips(sampler.traits().makes_pixels);
  return {.identity = sampler.model(),
          .training = training,
          .learns_variance = sampler.traits().learns_variance,
          .like_diffusers = like_diffusers,
          .load_seconds = stopwatch.seconds(),
          .engine = sampler.engine().kind,
          .hardware = sampler.engine().hardware,
          .layers = layer_table(sampler.engine())};
}

Json describe_output(const std::filesystem::path& path, const Notify& notify) {
  Json record = read_record(path);
  if (record.contains("hash") && !matches_its_record(path))
    notify(fmt::format("{} has changed since this record was written", path.string()));
  return record;
}

}  // namespace ddim
