#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "ddim/sampler.h"

namespace ddim {

/// What every command that runs a model is told.
struct JobOptions {
  std::string model = "mnist";
  TrainingOverrides training{};
  std::filesystem::path decoder{};
  EngineOptions engine{};
  ImageOptions images{};
};

struct Job {
  std::shared_ptr<const Sampler> sampler;
  Images images;
};

/// `check` sees the model before it is compiled, and can refuse the request while that is quick.
Job prepare_job(const JobOptions& options, const Reporter& reporter, const std::function<void(const Model&)>& check);
/// Checks that the model allows the solver.
Job prepare_job(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver);

/// Prepares jobs, loading each model once.
class JobCache {
 public:
  Job prepare(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver);

 private:
  std::multimap<std::string, std::shared_ptr<const Sampler>> samplers_;
};

}  // namespace ddim
