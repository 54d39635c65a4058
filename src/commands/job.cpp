#include "commands/job.h"

#include "base/machine.h"
#include "io/file_stamps.h"
#include "models/training_json.h"
#include "runtime/devices.h"

namespace ddim {

Job make_job(Model model, const JobOptions& options, const Reporter& reporter) {
  const Images images = choose_images(model.training, options.images);
  if (!options.decoder.empty()) model.decoder = load_module(options.decoder, reporter.notify);
  return {std::make_shared<const Sampler>(std::move(model), images, options.engine, reporter.notify), images};
}

Model load_for(const JobOptions& options, const SolverOptions& solver, const Reporter& reporter) {
  choose_backend(options.engine);
  Model model = load_model(options.model, options.training, reporter);
  make_solver(model.training, solver, {.learns_variance = true});
  return model;
}

Job prepare_job(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver) {
  return make_job(load_for(options, solver, reporter), options, reporter);
}

void JobCache::make_room() {
  constexpr size_t kMaxModels = 4;
  while (!entries_.empty() && (entries_.size() >= kMaxModels || resident_memory() > usable_memory() / 4))
    entries_.pop_back();
}

Job JobCache::prepare(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver) {
  const EngineOptions& engine = options.engine;
  const std::string key =
      dump_json({options.model, to_json(options.training), options.decoder, engine.kind, engine.precision,
                 engine.threads, engine.batch, engine.profile, engine.avx2_at_most, engine.device, engine.local_rank});
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key && !entry.is_current(); });
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (entry->key != key) continue;
    const Images images = choose_images(entry->sampler->training(), options.images);
    if (!entry->sampler->takes(images)) continue;
    entries_.splice(entries_.begin(), entries_, entry);
    return {entry->sampler, images};
  }

  make_room();
  FileStamps decoder;
  decoder.add(options.decoder);
  Model model = load_for(options, solver, reporter);
  const auto is_current = [decoder, own = model.is_current] { return own() && decoder.are_current(); };
  Job job = make_job(std::move(model), options, reporter);
  entries_.push_front({key, is_current, job.sampler});
  return job;
}

}  // namespace ddim
