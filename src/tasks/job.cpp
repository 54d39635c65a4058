#include "tasks/job.h"

#include "models/torchscript.h"
#include "models/training_json.h"
#include "tasks/tuned_engine.h"

namespace ddim {

Job prepare_job(const JobOptions& options, const Reporter& reporter, const std::function<void(const Model&)>& check) {
  Model model = load_model(options.model, options.training, reporter);
  check(model);
  const Images images = choose_images(model.training, options.images);
  std::optional<Model> decoder;
  if (!options.decoder.empty()) decoder = load_torchscript(options.decoder, reporter.notify);
  return {
      std::make_shared<const Sampler>(std::move(model), images, options.engine, reporter.notify, std::move(decoder)),
      images};
}

Job prepare_job(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver) {
  return prepare_job(options, reporter,
                     [&](const Model& model) { make_solver(model.training, solver, {.learns_variance = true}); });
}

Job JobCache::prepare(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver) {
  const EngineOptions& engine = options.engine;
  const std::string key = dump_json({options.model, to_json(options.training), options.decoder, engine.kind,
                                     engine.precision, engine.threads, engine.batch, engine.profile});
  if (engine.avx2_at_most) hold_to_avx2();
  for (auto [entry, end] = samplers_.equal_range(key); entry != end; ++entry) {
    const Images images = choose_images(entry->second->training(), options.images);
    if (entry->second->takes(images)) return {entry->second, images};
  }
  Job job = prepare_job(options, reporter, solver);
  samplers_.emplace(key, job.sampler);
  return job;
}

}  // namespace ddim
