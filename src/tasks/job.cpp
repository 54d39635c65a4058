#include "tasks/job.h"

#include "cpu/kernels/target.h"
#include "models/torchscript.h"
#include "models/training_json.h"

namespace ddim {

Job prepare_job(const JobOptions& options, const Reporter& reporter, const std::function<void(const Model&)>& check) {
  Model model = load_model(options.model, options.training, reporter);
  if (check) check(model);
  const Images images = choose_images(model.training, options.images);
  std::optional<Module> decoder;
  if (!options.decoder.empty()) decoder = load_torchscript(options.decoder).module;
  return {
      std::make_shared<const Sampler>(std::move(model), images, options.engine, reporter.notify, std::move(decoder)),
      images};
}

Job JobCache::prepare(const JobOptions& options, const Reporter& reporter,
                      const std::function<void(const Model&)>& check) {
  constexpr int64_t kAvx2Lanes = 8;
  const EngineOptions& engine = options.engine;
  const std::string key = dump_json({options.model, to_json(options.training), options.decoder, engine.kind,
                                     engine.precision, engine.threads, engine.batch, engine.profile});
  // Weights are packed for one instruction set, and the process has only one at a time.
  if (engine.avx2_at_most && !samplers_.empty() && cpu::current_target().lanes > kAvx2Lanes) {
    throw UsageError("--avx2 holds for the whole process; give it to the first job");
  }
  for (auto [entry, end] = samplers_.equal_range(key); entry != end; ++entry) {
    const Images images = choose_images(entry->second->training(), options.images);
    if (entry->second->takes(images)) return {entry->second, images};
  }
  Job job = prepare_job(options, reporter, check);
  samplers_.emplace(key, job.sampler);
  return job;
}

}  // namespace ddim
