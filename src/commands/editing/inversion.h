#pragma once

#include <filesystem>

#include "ddim/base/reporter.h"
#include "ddim/sampling/images.h"
#include "ddim/sampling/solver.h"
#include "io/json.h"

namespace ddim {

/// The way from pictures back to their noise, and how it went for each.
class Inversion {
 public:
  /// Refuses a solver that cannot be run backwards. Without a number of `refinements`, each step is refined until it
  /// has converged.
  Inversion(const Solver& solver, const Training& training, std::optional<int> refinements);

  const Plan& plan() const { return plan_; }
  /// What a record says of the refinements.
  Json setting() const { return refinements_ ? Json(*refinements_) : Json("converge"); }

  /// Inverts the originals with the images' own classes and guidance. It refers to this object.
  Edit edit(Rows originals, const Images& images);

  /// Of any one picture so far.
  int64_t most_calls() const;
  /// Says so if some pictures will come back visibly changed.
  void report_misses(const std::function<std::string(int64_t index)>& name_of, const Notify& notify) const;

 private:
  std::optional<int> refinements_;
  Plan plan_;
  // For each image, the calls of all its refinements and the worst miss.
  std::vector<RefinementReport> outcomes_;
};

/// The record of an array that is still as `invert` wrote it.
std::optional<Json> record_of_inversion(const std::filesystem::path& array);

/// Says so if the settings of `record` will not give back the pictures that the noise was inverted from.
void report_unlike_inversion(const std::filesystem::path& noise, const Json& inversion, const Json& record,
                             const Notify& notify);

}  // namespace ddim
