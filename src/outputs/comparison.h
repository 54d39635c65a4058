#pragma once

#include <ATen/core/Tensor.h>

#include "ddim/sampling/solver.h"
#include "io/json.h"

namespace ddim {

inline constexpr std::array kCompareGrids{"samplers.png", "eta.png"};
inline constexpr std::array kCompareColumns{
    "sampler", "steps", "eta", "calls", "images", "seconds", "speedup", "rmse", "frechet_distance", "grid"};

struct ComparedRow {
  Solver solver;
  /// One of `kCompareGrids`.
  std::string grid;
  at::Tensor samples{};
  double seconds = 0;
  std::optional<double> rmse{};
  std::optional<double> frechet_distance{};
};

/// Samplers side by side, from the same noise.
struct Comparison {
  std::vector<ComparedRow> rows;
  Range range;
  Json record;
  std::string model_title;
  int threads;
};

/// The method, and then the steps.
std::vector<std::string> label_of(const Solver& solver);

/// For each row, an object with `kCompareColumns`.
Json table_of(const Comparison& comparison);

/// A cell of that table as text, which is empty where the row has no such figure.
std::string cell_text(const Json& row, std::string_view column);

std::string csv_of(const Comparison& comparison);
std::array<std::string, kCompareGrids.size()> grids_of(const Comparison& comparison);

/// What the page shows.
Json report_of(const Comparison& comparison, const std::array<std::string, kCompareGrids.size()>& grids);

}  // namespace ddim
