#include "models/diffusers/folder.h"

#include "io/file.h"
#include "models/diffusers/scheduler_config.h"
#include "models/diffusers/unet.h"

namespace ddim::diffusers {
namespace fs = std::filesystem;
namespace {

bool has_part(const Json& index, const char* name) {
  return has_field(index, name) && index[name].is_array() && !index[name].empty() && !index[name][0].is_null();
}

[[noreturn]] void refuse_text_to_image(const std::string& name) {
  throw Error("{} is a text-to-image pipeline, which ddim does not run; it takes a UNet2DModel", name);
}

}  // namespace

Model load_folder(const Folder& folder, const Notify& notify) {
  const std::string& name = folder.name;
  const FindFile& find = folder.find;
  const std::optional<fs::path> index_file = find("model_index.json");
  const Json index = index_file ? read_json(*index_file) : Json::object();
  if (has_part(index, "text_encoder") || has_part(index, "bert")) refuse_text_to_image(name);

  std::string place = "unet/";
  std::optional<fs::path> config_file = find(place + "config.json");
  // A training checkpoint has the average of the weights beside the latest, and it makes the better samples.
  if (config_file && !index_file && find("unet_ema/config.json")) {
    notify(fmt::format("using the averaged weights in {}/unet_ema", name));
    place = "unet_ema/";
    config_file = find(place + "config.json");
  }
  if (!config_file) {
    place.clear();
    config_file = find("config.json");
  }
  if (!config_file) throw Error("{} is not a diffusers model: it has neither unet/config.json nor config.json", name);
  const Json json = read_json(*config_file);
  if (json.value("_class_name", Json()) == "UNet2DConditionModel") refuse_text_to_image(name);
  const UNetConfig config = within(config_file->string(), [&] { return unet_config_from_json(json); });

  Model model;
  std::optional<fs::path> scheduler_file = find("scheduler/scheduler_config.json");
  if (!scheduler_file) scheduler_file = find("scheduler_config.json");
  if (!scheduler_file && folder.run_scheduler) {
    notify(fmt::format("using the schedule of its run, in {}", folder.run_scheduler->string()));
    scheduler_file = folder.run_scheduler;
  }
  if (scheduler_file) {
    const Json scheduler = read_json(*scheduler_file);
    within(scheduler_file->string(), [&] {
      model.training = training_from_scheduler(scheduler);
      model.like_diffusers = solvers_like_diffusers(scheduler, model.training);
    });
  }
  if (!config.sample_size.empty())
    model.training.shape = {config.in_channels, config.sample_size[0], config.sample_size[1]};
  model.training.classes = config.class_embedding == ClassEmbedding::kTable ? config.class_count : 0;
  model.training.latent = has_part(index, "vqvae") || has_part(index, "vae");

  Weights weights(folder, place, notify);
  model.denoiser = build_unet(config, weights);
  if (const std::optional<std::string> unused = weights.first_unused()) {
    notify(fmt::format("config.json has no place for the tensor {:.100}, so it is not used", *unused));
  }
  std::vector<fs::path> files = weights.files();
  for (const fs::path& file : files) model.denoiser.bytes += static_cast<int64_t>(fs::file_size(file));
  files.push_back(*config_file);
  model.denoiser.identity = {name, hash_files(files)};
  return model;
}

}  // namespace ddim::diffusers
