#pragma once

#include <filesystem>

#include "ddim/sampler.h"

namespace ddim {

/// How a command talks to its user.
struct Reporter {
  Notify notify = [](std::string_view) {};
  /// Starts a new stage of the work.
  std::function<Progress(std::string_view title)> stage = [](std::string_view) { return Progress{}; };
};

/// What every command that runs a model is told.
struct JobOptions {
  std::string model = "mnist";
  TrainingOverrides training{};
  std::filesystem::path decoder{};
  EngineOptions engine{};
  ImageOptions images{};
};

struct Job {
  Sampler sampler;
  Images images;
};

/// `check` sees how the model was trained before it is compiled, and can refuse the request while that is quick.
Job prepare_job(const JobOptions& options, const Notify& notify,
                const std::function<void(const Training&)>& check = {});

}  // namespace ddim
