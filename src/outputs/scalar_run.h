#pragma once

#include "io/json.h"

namespace ddim {

struct ScalarStep {
  int t;
  double alpha_bar;
  double x;
  double x0;
  double direction;
  double sigma;
  /// Unset if the step adds no noise.
  std::optional<double> z;
  double next;
};

/// The path of one number in place of an image.
struct ScalarRun {
  std::vector<ScalarStep> steps{};
  double end = 0;
  double error = 0;
};

/// The numbers of a step, by their keys and titles.
constexpr std::array<std::pair<const char*, const char*>, 8> kScalarColumns{{{"t", "t"},
                                                                             {"alpha_bar", "alpha-bar"},
                                                                             {"x", "x"},
                                                                             {"x0", "x0 estimate"},
                                                                             {"direction", "direction"},
                                                                             {"sigma", "sigma"},
                                                                             {"z", "z"},
                                                                             {"next", "next x"}}};

/// As the page holds it.
inline Json to_json(const ScalarRun& run) {
  Json json{{"steps", Json::array()}, {"end", run.end}, {"error", run.error}};
  for (const ScalarStep& step : run.steps) {
    json["steps"].push_back({{"t", step.t},
                             {"alpha_bar", step.alpha_bar},
                             {"x", step.x},
                             {"x0", step.x0},
                             {"direction", step.direction},
                             {"sigma", step.sigma},
                             {"z", step.z ? Json(*step.z) : Json()},
                             {"next", step.next}});
  }
  return json;
}

}  // namespace ddim
