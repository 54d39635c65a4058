#include "models/training_json.h"

#include "io/file.h"
#include "models/diffusers/scheduler_config.h"

namespace ddim {
namespace {

constexpr int kFormat = 2;

// A schedule of the file's own stands in for the scheduler's, which then need not be one that is implemented.
Training from_scheduler(const Json& json) {
  auto config = field<Json>(json, "scheduler");
  if (!config.is_object()) throw Error("\"scheduler\" must be a diffusers scheduler's config");
  if (has_field(json, "schedule") || has_field(json, "betas"))
    config.update({{"beta_schedule", "linear"}, {"trained_betas", nullptr}});
  return diffusers::training_from_scheduler(config);
}

}  // namespace

Training training_from_json(const Json& json) {
  check_format(json, kFormat);
  refuse_unknown_fields(json, {"format", "shape", "train_steps", "schedule", "beta_start", "beta_end", "betas",
                               "zero_terminal_snr", "prediction", "timestep_input", "range", "clip", "clip_range",
                               "variance_output", "threshold", "classes", "null_class", "latent", "scheduler"});
  const bool has_scheduler = has_field(json, "scheduler");
  Training training = has_scheduler ? from_scheduler(json) : Training();
  training.shape = field<std::vector<int64_t>>(json, "shape");
  if (has_field(json, "betas")) {
    training.betas = field<std::vector<double>>(json, "betas");
    training.train_steps = field(json, "train_steps", static_cast<int>(training.betas.size()));
  } else {
    if (!has_scheduler || has_field(json, "train_steps")) training.train_steps = field<int>(json, "train_steps");
    if (!has_scheduler || has_field(json, "schedule")) training.curve = field<BetaCurve>(json, "schedule");
    training.beta_start = field(json, "beta_start", training.beta_start);
    training.beta_end = field(json, "beta_end", training.beta_end);
  }
  training.zero_terminal_snr = field(json, "zero_terminal_snr", training.zero_terminal_snr);
  training.prediction = field(json, "prediction", training.prediction);
  training.timestep_input = field(json, "timestep_input", training.timestep_input);
  training.variance_output = field(json, "variance_output", training.variance_output);
  if (has_field(json, "clip")) training.clip = field<bool>(json, "clip");
  // In format 1, true says no more than an absent field does.
  if (json["format"] == 1 && training.clip == true) training.clip.reset();
  training.latent = field(json, "latent", false);
  if (has_field(json, "range")) training.range = field<Range>(json, "range");
  if (has_field(json, "clip_range")) training.clip_range = field<Range>(json, "clip_range");
  if (has_field(json, "threshold")) {
    training.threshold = {field<double>(json["threshold"], "quantile"), field<double>(json["threshold"], "limit")};
  }
  if (has_field(json, "classes") && json["classes"].is_array()) {
    training.class_names = field<std::vector<std::string>>(json, "classes");
  }
  training.classes =
      training.class_names.empty() ? field<int64_t>(json, "classes", 0) : std::ssize(training.class_names);
  if (has_field(json, "null_class")) training.null_class = field<int64_t>(json, "null_class");
  return training;
}

Json to_json(const Training& training) {
  Json json{{"format", kFormat},
            {"shape", training.shape},
            {"train_steps", training.train_steps},
            {"zero_terminal_snr", training.zero_terminal_snr},
            {"prediction", training.prediction},
            {"timestep_input", training.timestep_input},
            {"variance_output", training.variance_output},
            {"range", training.range}};
  if (training.clip) json["clip"] = *training.clip;
  if (training.betas.empty()) {
    json.update({{"schedule", training.curve}, {"beta_start", training.beta_start}, {"beta_end", training.beta_end}});
  } else {
    json["betas"] = training.betas;
  }
  if (training.clip_range) json["clip_range"] = *training.clip_range;
  if (training.threshold)
    json["threshold"] = {{"quantile", training.threshold->quantile}, {"limit", training.threshold->limit}};
  if (training.classes > 0)
    json["classes"] = training.class_names.empty() ? Json(training.classes) : Json(training.class_names);
  if (training.latent) json["latent"] = true;
  if (training.null_class) json["null_class"] = *training.null_class;
  return json;
}

Json brief_training(const Training& training) {
  Json json = to_json(training);
  if (json.contains("betas")) json["betas"] = hash_text(dump_json(json["betas"]));
  if (training.classes > 0) json["classes"] = training.classes;
  json["clip"] = training.clip.value_or(true);
  json.erase("format");
  return json;
}

Json to_json(const TrainingOverrides& overrides) {
  Json json = Json::object();
  for_each_override([&](const char* name, auto field, auto, const char*, Range) {
    if (overrides.*field) json[name] = *(overrides.*field);
  });
  return json;
}

}  // namespace ddim
