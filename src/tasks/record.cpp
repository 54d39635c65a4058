#include "tasks/record.h"

#include "io/file.h"
#include "io/png.h"
#include "models/training_json.h"

namespace ddim {
namespace {

constexpr int kFormat = 1;

// A file is named without its folder, which may be private.
Json describe_file(const std::filesystem::path& path) {
  return {{"name", path.filename().string()}, {"hash", hash_files({&path, 1})}};
}

}  // namespace

Json brief_training(const Training& training) {
  Json json = to_json(training);
  if (json.contains("betas")) json["betas"] = hash_text(dump_json(json["betas"]));
  if (training.classes > 0) json["classes"] = training.classes;
  json.erase("format");
  return json;
}

Json make_record(const JobOptions& options, const Job& job) {
  const Sampler& sampler = *job.sampler;
  Json settings{{"model", {{"name", sampler.model_name()}, {"hash", sampler.model_hash()}}},
                {"training", brief_training(sampler.training())},
                {"precision", sampler.engine().precision},
                {"seed", job.images.seed}};
  if (!job.images.classes.empty()) {
    const bool all = options.images.classes.empty() || options.images.classes[0] == "all";
    settings["class"] = all ? Json("all") : Json(job.images.classes);
    settings["guidance"] = job.images.guidance;
  }
  if (!options.images.noise.empty()) settings["noise"] = describe_file(options.images.noise);
  if (!options.decoder.empty()) settings["decoder"] = describe_file(options.decoder);
  for (const auto& path : options.images.conditions) settings["conditions"].push_back(describe_file(path));
  TrainingOverrides overrides = options.training;
  if (overrides.schedule) overrides.schedule = std::filesystem::path(*overrides.schedule).filename();
  return {{"format", kFormat},
          {"settings", settings},
          {"overrides", to_json(overrides)},
          {"first", job.images.first},
          {"count", job.images.count},
          {"made_by",
           {{"version", DDIM_VERSION},
            {"engine", sampler.engine().kind},
            {"instruction_set", sampler.engine().instruction_set}}}};
}

Json solver_settings(const Solver& solver) {
  Json settings{{"sampler", solver.name()},
                {"steps", solver.timesteps.size()},
                {"eta", solver.options.eta},
                {"clip", solver.options.clip},
                {"variance", solver.options.variance}};
  if (solver.options.final_alpha_bar != 1) settings["final_alpha_bar"] = solver.options.final_alpha_bar;
  if (!solver.plan_hash.empty()) settings["plan"] = {{"name", solver.plan_name}, {"hash", solver.plan_hash}};
  if (solver.spacing) {
    settings["spacing"] = *solver.spacing;
  } else {
    settings["timesteps"] = solver.timesteps;
  }
  return settings;
}

bool is_output(const std::filesystem::path& path) {
  const std::string extension = lower_extension(path);
  return extension == ".png" || extension == ".npy" || extension == ".npz";
}

std::filesystem::path record_beside(const std::filesystem::path& array) { return array.string() + ".json"; }

Json read_record(const std::filesystem::path& path) {
  open_file(path);
  const std::filesystem::path beside = record_beside(path);
  const std::optional<std::string> text = lower_extension(path) == ".png" ? read_png_record(path) : std::nullopt;
  if (!text && !std::filesystem::exists(beside))
    throw Error("{} has no record: ddim did not write it, or it has been edited", path.string());
  Json record = text ? parse_json(*text, path.string()) : read_json(beside);
  within(path.string(), [&] { check_format(record, kFormat); });
  return record;
}

bool matches_its_record(const std::filesystem::path& array) {
  return std::filesystem::exists(record_beside(array)) &&
         field(read_json(record_beside(array)), "hash", Json()) == hash_files({&array, 1});
}

std::optional<std::string> first_difference(const Json& found, const Json& wanted) {
  const Json before = field<Json>(found, "settings").flatten();
  const Json after = field<Json>(wanted, "settings").flatten();
  for (const Json* side : {&after, &before}) {
    for (const auto& item : side->items()) {
      const std::string& key = item.key();
      // A renamed file is still the same file.
      if (key.empty() || key.ends_with("/name") || before.value(key, Json()) == after.value(key, Json())) continue;
      return fmt::format("{} {}, not {}", key.substr(1), dump_json(before.value(key, Json("unset"))),
                         dump_json(after.value(key, Json("unset"))));
    }
  }
  return std::nullopt;
}

void require_same_settings(const Json& found, const Json& wanted, const std::filesystem::path& file) {
  within(file.string(), [&] { check_format(found, kFormat); });
  if (const std::optional<std::string> difference = first_difference(found, wanted)) {
    throw Error("{} was made with {}; choose another --out or add --overwrite", file.string(), *difference);
  }
}

}  // namespace ddim
