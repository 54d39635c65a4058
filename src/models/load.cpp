#include <fmt/ranges.h>

#include <array>
#include <filesystem>

#include "ddim/base/error.h"
#include "ddim/models/model.h"
#include "io/file.h"
#include "io/file_stamps.h"
#include "models/bundled.h"
#include "models/diffusers/folder.h"
#include "models/hub/repository.h"
#include "models/overrides.h"
#include "models/torchscript.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr std::array kBundled{"mnist", "fashion"};

// diffusers' training scripts save checkpoints inside the folder to which they save the pipeline.
std::optional<fs::path> scheduler_of_run(const fs::path& real_folder) {
  for (const fs::path& checkpoint : {real_folder, real_folder.parent_path()}) {
    fs::path config = checkpoint.parent_path() / "scheduler/scheduler_config.json";
    if (checkpoint.filename().string().starts_with("checkpoint-") && fs::exists(config)) return config;
  }
  return std::nullopt;
}

Model from_folder(const fs::path& folder, FileStamps& stamps, const Notify& notify) {
  const auto find = [&](const std::string& file) {
    stamps.add(folder / file);
    return fs::exists(folder / file) ? std::optional(folder / file) : std::nullopt;
  };
  const auto list = [&](const std::string& place) {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / place))
      names.push_back(entry.path().filename());
    return names;
  };
  const fs::path real = fs::canonical(folder);
  const std::optional<fs::path> run_scheduler = scheduler_of_run(real);
  if (run_scheduler) stamps.add(*run_scheduler);
  return diffusers::load_folder({real.filename(), find, list, run_scheduler}, notify);
}

Model from_hub(const std::string& name, const Reporter& reporter) {
  const hub::Repository repository(name, hub::settings_from_environment(), reporter);
  const auto load = [&] {
    return diffusers::load_folder({name, [&](const std::string& file) { return repository.find(file); }},
                                  reporter.notify);
  };
  Model model = repository.is_online() ? load() : within("offline, from the cache", load);
  repository.remember();
  return model;
}

// A mistyped path should not be sent to the Hub.
bool looks_like_a_path(const fs::path& source) {
  constexpr std::array kExtensions{".pt", ".pt2", ".pth", ".bin", ".ckpt", ".safetensors", ".json"};
  // A link to a disk that is not mounted leads nowhere, and is a local folder all the same.
  return fs::exists(fs::symlink_status(*source.begin())) ||
         std::ranges::find(kExtensions, lower_extension(source)) != kExtensions.end();
}

Model find_model(const std::string& source, FileStamps& stamps, const Reporter& reporter) {
  if (std::ranges::find(kBundled, source) != kBundled.end()) {
    if (fs::exists(fs::path(source) / "model_index.json")) {
      reporter.notify(message("using the bundled {0}; for the folder here, give `model` ./{0}", source));
    }
    const fs::path path = bundled_file("", source, ".pt");
    if (path.empty()) throw Error("the bundled {} is missing from beside libddim; install ddim again", source);
    Model model = load_torchscript(path, reporter.notify);
    model.denoiser.identity.name = source;
    return model;
  }
  if (fs::is_directory(source)) return from_folder(source, stamps, reporter.notify);
  stamps.add(source);
  if (fs::exists(source)) return load_torchscript(source, reporter.notify);
  if (hub::is_repository_name(source)) {
    if (!looks_like_a_path(source)) return from_hub(source, reporter);
    throw Error("there is no model {} here; it looks like a path, so the Hugging Face Hub was not asked", source);
  }
  throw Error("there is no model {}; give {}, a TorchScript file, a diffusers folder or a Hugging Face OWNER/NAME",
              source, fmt::join(kBundled, ", "));
}

}  // namespace

Model load_model(const std::string& source, const TrainingOverrides& overrides, const Reporter& reporter) {
  FileStamps stamps;
  if (overrides.schedule) stamps.add(*overrides.schedule);
  Model model = find_model(source, stamps, reporter);
  model.is_current = [stamps] { return stamps.are_current(); };
  model.training = settle_training(model.training, overrides, model.denoiser.identity.name, reporter.notify);
  return model;
}

}  // namespace ddim
