#include "commands/info.h"

#include "base/stopwatch.h"
#include "commands/layer_table.h"
#include "models/training_json.h"
#include "outputs/record.h"

namespace ddim {
namespace {

Json describe_engine(const Engine& engine) {
  double all = 0;
  double tuned = 0;
  Json untuned = Json::array();
  for (const Json& layer : layer_table(engine)) {
    const auto flops = layer["flops"].get<double>();
    all += flops;
    if (layer["tuned"]) tuned += flops;
    if (!layer["tuned"] && flops > 0)
      untuned.push_back({{"name", layer["name"]}, {"count", layer["count"]}, {"flops", flops}});
  }
  return {{"engine", engine.kind},
          {"instruction_set", engine.instruction_set},
          {"flops", all},
          {"tuned_share", all > 0 ? tuned / all : 0},
          {"untuned", untuned}};
}

}  // namespace

Json info(const JobOptions& options, const Reporter& reporter) {
  if (is_output(options.model)) {
    Json record = read_record(options.model);
    if (record.contains("hash") && !matches_its_record(options.model))
      reporter.notify(fmt::format("{} has changed since this record was written", options.model));
    return record;
  }
  const Stopwatch stopwatch;
  Model model = load_model(options.model, options.training, reporter);
  Json summary{{"diffusers_flags", model.diffusers_flags}};
  const Job job = make_job(std::move(model), options, reporter);
  if (summary["diffusers_flags"].size() == 1) {
    reporter.notify(
        "no flags give the images of diffusers' DDIMScheduler: with this config, its steps do not land on its own "
        "timesteps");
  }
  const Sampler& sampler = *job.sampler;
  Training training = sampler.training();
  training.clip = training.clips(sampler.traits().makes_pixels);
  summary.update({{"model", sampler.model()},
                  {"training", to_json(training)},
                  {"learns_variance", sampler.traits().learns_variance},
                  {"load_seconds", stopwatch.seconds()}});
  summary.update(describe_engine(sampler.engine()));
  return summary;
}

}  // namespace ddim
