#pragma once

#include <filesystem>
#include <list>
#include <memory>

#include "ddim/runtime/sampler.h"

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

/// Compiles a model that is loaded already, for the options' images.
Job make_job(Model model, const JobOptions& options, const Reporter& reporter);

/// Loads the model, and checks the device and the solver while that is still quick.
Model load_for(const JobOptions& options, const SolverOptions& solver, const Reporter& reporter);

Job prepare_job(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver);

/// Prepares jobs, and keeps the last few models for as long as their files stay the same.
class JobCache {
 public:
  Job prepare(const JobOptions& options, const Reporter& reporter, const SolverOptions& solver);

 private:
  struct Entry {
    std::string key;
    std::function<bool()> is_current;
    std::shared_ptr<const Sampler> sampler;
  };

  void make_room();

  // The latest first.
  std::list<Entry> entries_;
};

}  // namespace ddim
