#include "tasks/plan_file.h"

#include "io/file.h"
#include "tasks/record.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int kFormat = 1;

void require_same_model(const Json& json, const Sampler& sampler) {
  const auto model = field<Json>(json, "model");
  if (field<std::string>(model, "hash") != sampler.model_hash()) {
    throw Error("it was fitted to another model, {:.80}; make one for this with `ddim tune`",
                dump_json(field<Json>(model, "name")));
  }
  const auto training = field<Json>(json, "training");
  const Json own = brief_training(sampler.training());
  for (const char* key : {"shape", "train_steps", "schedule", "beta_start", "beta_end", "betas", "zero_terminal_snr",
                          "prediction", "timestep_input"}) {
    if (field(training, key, Json()) != field(own, key, Json())) {
      throw Error("it was fitted with another \"{}\"; give the same flags, or run `ddim tune` again", key);
    }
  }
}

}  // namespace

Json plan_to_json(const FittedPlan& plan, const Job& job) {
  return {{"format", kFormat},
          {"model", {{"name", job.sampler->model_name()}, {"hash", job.sampler->model_hash()}}},
          {"training", brief_training(job.sampler->training())},
          {"guidance", job.images.guidance},
          {"clip", plan.clip},
          {"timesteps", plan.timesteps},
          {"weights", plan.weights}};
}

Solver read_plan(const std::string& source, const Job& job, const Notify& notify) {
  const fs::path bundled = fs::path(DDIM_MODELS) / "plans" / (source + ".json");
  const fs::path path =
      !fs::exists(source) && source.find('/') == std::string::npos && fs::exists(bundled) ? bundled : fs::path(source);
  const Json json = read_json(path);
  return within("the plan " + source, [&] {
    check_format(json, kFormat);
    require_same_model(json, *job.sampler);
    if (const auto guidance = field<double>(json, "guidance"); guidance != job.images.guidance) {
      notify(fmt::format("the plan was fitted at --guidance {}; `ddim tune --guidance {}` would do better", guidance,
                         job.images.guidance));
    }
    const NoiseSchedule schedule = job.sampler->training().schedule();
    const auto timesteps = field<std::vector<int>>(json, "timesteps");
    if (chosen_timesteps(schedule, timesteps) != timesteps) throw Error("its timesteps do not fall");
    const auto clip = field<Clip>(json, "clip");
    const auto weights = field<std::vector<std::vector<double>>>(json, "weights");
    return Solver{.method = Method::kDdim,
                  .timesteps = timesteps,
                  .spacing = {},
                  .options = {.clip = clip},
                  .plan = fitted_plan(schedule, timesteps, weights, clip),
                  .plan_name = fs::path(source).filename(),
                  .plan_hash = hash_text(dump_json(weights))};
  });
}

}  // namespace ddim
