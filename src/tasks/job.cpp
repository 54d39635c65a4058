#include "tasks/job.h"

#include "models/torchscript.h"

namespace ddim {

Job prepare_job(const JobOptions& options, const Notify& notify, const std::function<void(const Training&)>& check) {
  Model model = load_model(options.model, options.training, notify);
  if (check) check(model.training);
  const Images images = choose_images(model.training, options.images);
  std::optional<Module> decoder;
  if (!options.decoder.empty()) decoder = load_torchscript(options.decoder).module;
  return {Sampler(std::move(model), images, options.engine, notify, std::move(decoder)), images};
}

}  // namespace ddim
