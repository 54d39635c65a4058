#include "runtime/probes.h"

#include "sampling/denoiser.h"
#include "sampling/noise.h"

namespace ddim {
namespace {

// Places in the schedule, and in the lists of labels and rows. A large model is checked on the first few alone.
constexpr std::array kPlaces{0.5, 1.0, 0.0, 0.1, 0.75, 0.25, 0.02, 0.9};

using graph::Varies;

at::Tensor noise_for(const SampleSpace& space, int64_t index) { return ImageNoise(0, {&index, 1}, space.shape).draw(); }

int64_t place_among(double place, int64_t count) {
  return std::min(static_cast<int64_t>(place * static_cast<double>(count)), count - 1);
}

// From the whole array, whichever of its rows the request has.
at::Tensor row_at(double place, const Rows& rows) {
  const int64_t row = rows.array().defined() ? place_among(place, rows.array().size(0)) : 0;
  return rows.after(-rows.skipped())({&row, 1});
}

std::vector<int64_t> labels_to_try(const Convention& convention, const Images& images) {
  if (!images.conditioning().labels) return {};
  std::vector<int64_t> labels = convention.classes > 0 ? choose_classes(convention, {})
                                : images.labels        ? std::vector{row_at(0, images.labels).item<int64_t>()}
                                                       : images.classes;
  if (convention.null_class) labels.push_back(*convention.null_class);
  return labels;
}

}  // namespace

Example example_for(const Training& training, const Images& images) {
  const std::vector<int64_t> labels = labels_to_try(training, images);
  Example example{.inputs = {}, .rates = {Varies::kByImage, Varies::kByStep}};
  if (!labels.empty()) example.rates.push_back(Varies::kByLabel);
  example.rates.insert(example.rates.end(), images.conditions.size(), Varies::kByRequest);
  for (int64_t i = 0; i < std::ssize(kPlaces); ++i) {
    // The first label and row, which the capture takes, are the surest to be valid.
    const double place = i == 0 ? 0 : kPlaces[i == 2 ? 0 : i];
    const int64_t label = place_among(place, std::ssize(labels));
    const auto timestep = static_cast<int>(place_among(kPlaces[i], training.train_steps));
    std::vector<at::Tensor>& inputs = i == 0 ? example.inputs : example.others.emplace_back();
    inputs = {noise_for(training, i), timestep_input(training.timestep_input, training.train_steps, timestep, 1)};
    if (!labels.empty()) inputs.push_back(labels_of(labels, {&label, 1}));
    for (const Rows& condition : images.conditions) inputs.push_back(row_at(place, condition));
  }
  return example;
}

Example decoder_example_for(const SampleSpace& space) {
  return {.inputs = {noise_for(space, 0)}, .others = {{noise_for(space, 1)}}};
}

}  // namespace ddim
