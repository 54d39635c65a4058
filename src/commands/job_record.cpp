#include "commands/job_record.h"

#include "io/file.h"
#include "models/training_json.h"

namespace ddim {

std::string model_title(const std::string& source, const Sampler& sampler) {
  const std::filesystem::path path = std::filesystem::path(source).lexically_normal();
  return path.is_absolute() || path.string().starts_with('.') ? sampler.model().name : source;
}

Json make_record(const JobOptions& options, const Job& job) {
  const Sampler& sampler = *job.sampler;
  Json settings{{"model", sampler.model()},
                {"training", brief_training(sampler.training())},
                {"precision", sampler.engine().precision},
                {"seed", job.images.seed}};
  if (!job.images.classes.empty()) {
    const bool all = options.images.classes.empty() || options.images.classes == std::vector<std::string>{"all"};
    settings["class"] = all ? Json("all") : Json(job.images.classes);
  }
  if (!job.images.classes.empty() || !job.images.negative.conditions.empty())
    settings["guidance"] = job.images.guidance;
  if (!options.images.noise.empty()) settings["noise"] = identify(options.images.noise);
  if (!options.decoder.empty()) settings["decoder"] = sampler.decoder();
  for (const auto& path : options.images.conditions) settings["conditions"].push_back(identify(path));
  for (const auto& path : options.images.negative_conditions) settings["negative_conditions"].push_back(identify(path));
  TrainingOverrides overrides = options.training;
  if (overrides.schedule) overrides.schedule = std::filesystem::path(*overrides.schedule).filename();
  return {{"format", kRecordFormat},
          {"settings", settings},
          {"overrides", to_json(overrides)},
          {"first", job.images.first},
          {"count", job.images.count},
          {"made_by",
           {{"version", DDIM_VERSION},
            {"engine", sampler.engine().kind},
            {"instruction_set", sampler.engine().hardware.instruction_set},
            {"device", sampler.engine().hardware.name}}}};
}

}  // namespace ddim
