#pragma once

#include "commands/production.h"

namespace ddim {

constexpr int kMaxRefinements = 100;

/// What every command that starts from a user's pictures is told.
struct InvertOptions {
  std::vector<std::filesystem::path> inputs{};
  JobOptions job{};
  SolverOptions solver{};
  /// Further calls at each step. By default an inversion makes as many as it needs.
  std::optional<int> refinements{};
  OutputOptions output{};
};

struct Reconstruction {
  Production production;
  /// Each picture's mean squared error, on a scale from 0 to 1.
  std::vector<double> errors;
};

/// Finds the noise from which each picture comes.
Production invert(const InvertOptions& options, const Reporter& reporter);

/// Samples back from that noise, and measures how far the result is from each picture.
Reconstruction reconstruct(const InvertOptions& options, const Reporter& reporter);

/// Checks the output and loads the model.
Model load_for_pictures(const InvertOptions& options, const Reporter& reporter);

/// The classes that were given, or else "no class": a picture should not be taken for each class in turn.
std::vector<std::string> classes_of_pictures(const Training& training, const std::vector<std::string>& given);

}  // namespace ddim
