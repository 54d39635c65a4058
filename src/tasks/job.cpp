#include "tasks/job.h"

#include "models/torchscript.h"

namespace ddim {

Job prepare_job(const JobOptions& options, const Reporter& reporter, const std::function<void(const Model&)>& check) {
  Model model = load_model(options.model, options.training, reporter);
  if (check) check(model);
  const Images images = choose_images(model.training, options.images);
  std::optional<Module> decoder;
  if (!options.decoder.empty()) decoder = load_torchscript(options.decoder).module;
  return {Sampler(std::move(model), images, options.engine, reporter.notify, std::move(decoder)), images};
}

}  // namespace ddim
