#include "runtime/plan_file.h"

#include "ddim/runtime/plan_file.h"
#include "io/file.h"
#include "models/bundled.h"
#include "models/training_json.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int kFormat = 1;

void require_same_model(const Json& json, const Sampler& sampler) {
  const auto model = field<Json>(json, "model");
  if (field<std::string>(model, "hash") != sampler.model().hash) {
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

Json plan_to_json(const FittedPlan& plan, const Sampler& sampler, double guidance) {
  return {{"format", kFormat},      {"model", sampler.model()}, {"training", brief_training(sampler.training())},
          {"guidance", guidance},   {"clip", plan.clip},        {"timesteps", plan.timesteps},
          {"weights", plan.weights}};
}

Solver load_plan(const std::string& source, const Sampler& sampler, double guidance, const Notify& notify) {
  const fs::path bundled = bundled_file("plans", source, ".json");
  const Json json = read_json(bundled.empty() || fs::exists(source) ? fs::path(source) : bundled);
  return within("the plan " + source, [&] {
    check_format(json, kFormat);
    require_same_model(json, sampler);
    if (const auto fitted_at = field<double>(json, "guidance"); fitted_at != guidance) {
      notify(message("the plan was fitted at `guidance` {}; `ddim tune` with `guidance` {} would do better", fitted_at,
                     guidance));
    }
    const NoiseSchedule schedule = sampler.training().schedule();
    const auto timesteps = field<std::vector<int>>(json, "timesteps");
    if (timesteps.size() > kMaxFittedSteps) throw Error("it is over the limit of {} steps", kMaxFittedSteps);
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
