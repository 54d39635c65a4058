#include "runtime/probes.h"

#include "sampling/denoiser.h"
#include "sampling/noise.h"

namespace ddim {
namespace {

// Places in the schedule, and in the lists of labels and rows. A large model is checked on the first few alone.
constexpr std::array kPlaces{0.5, 1.0, 0.0, 0.1, 0.75, 0.25, 0.02, 0.9};

at::Tensor noise_for(const Training& training, int64_t index) {
  return ImageNoise(0, {&index, 1}, training.shape).draw();
}

int64_t place_among(double place, int64_t count) {
  return std::min(static_cast<int64_t>(place * static_cast<double>(count)), count - 1);
}

std::vector<int64_t> labels_to_try(const Training& training, const Images& images) {
  if (images.classes.empty()) return {};
  std::vector<int64_t> labels = training.classes > 0 ? choose_classes(training, {}) : images.classes;
  if (training.null_class) labels.push_back(*training.null_class);
  return labels;
}

}  // namespace

Example example_for(const Training& training, const Images& images) {
  const std::vector<int64_t> labels = labels_to_try(training, images);
  Example example{.inputs = {}, .shared = labels.empty() ? 1 : 2};
  for (int64_t i = 0; i < std::ssize(kPlaces); ++i) {
    // The first label and row, which the capture takes, are the surest to be valid.
    const double place = i == 0 ? 0 : kPlaces[i == 2 ? 0 : i];
    const int64_t label = place_among(place, std::ssize(labels));
    Conditioning conditioning{labels_of(labels, {&label, 1})};
    for (const at::Tensor& condition : images.conditions) {
      const int64_t row = place_among(place, condition.size(0));
      conditioning.conditions.push_back(rows_of(condition)({&row, 1}));
    }
    const auto timestep = static_cast<int>(place_among(kPlaces[i], training.train_steps));
    (i == 0 ? example.inputs : example.others.emplace_back()) =
        network_inputs(training, noise_for(training, i), timestep, conditioning);
  }
  return example;
}

Example decoder_example_for(const Training& training) {
  return {.inputs = {noise_for(training, 0)}, .others = {{noise_for(training, 1)}}};
}

}  // namespace ddim
