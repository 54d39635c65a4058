#include "tasks/editing/invert.h"

#include <numeric>

#include "io/file.h"
#include "tasks/editing/originals.h"
#include "tasks/production.h"
#include "tasks/record.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

// An order to invert each picture and sample back, and the pictures' files.
std::pair<Order, Json> round_trip(const char* command, const InvertOptions& options, const Reporter& reporter) {
  auto [job, solver] = prepare_inversion(options, reporter);
  const Training& training = job.sampler->training();
  const Plan inversion = inversion_of(solver, training, options.refinements);
  const Originals originals(options.inputs, job.sampler, reporter.notify);
  ImageOptions images = options.job.images;
  images.count = std::min(images.count.value_or(originals.count()), originals.count());
  job.images = choose_images(training, images);
  job.images.edit = {.originals = originals.load(job.images.count, reporter),
                     .inversion = inversion,
                     .source_classes = job.images.classes,
                     .source_guidance = job.images.guidance};
  const Json settings{{"command", command},
                      {"originals", originals.describe()},
                      {"refine", options.refinements.value_or(kDefaultRefinements)}};
  return {make_order(options.job, job, solver, options.output, settings), originals.files()};
}

}  // namespace

std::pair<Job, Solver> prepare_inversion(const InvertOptions& options, const Reporter& reporter) {
  check_output(options.output);
  refuse_among(options.output, options.inputs);
  JobOptions one_image = options.job;
  one_image.images.count = 1;
  const Job job = prepare_job(one_image, reporter, options.solver);
  return {job, make_solver(job.sampler->training(), options.solver, job.sampler->traits())};
}

Plan inversion_of(const Solver& solver, const Training& training, std::optional<int> refinements) {
  if (solver.method != Method::kDdim) throw UsageError("only ddim can be run backwards; drop --sampler");
  return inversion_plan(training.schedule(), solver.timesteps, refinements.value_or(kDefaultRefinements),
                        solver.options);
}

Json invert(const InvertOptions& options, const Reporter& reporter) {
  if (lower_extension(options.output.path) != ".npy") throw UsageError("latents are not pictures; use --out NAME.npy");
  auto [order, inputs] = round_trip("invert", options, reporter);
  order.solver.plan.clear();
  Json summary = produce(order, reporter);
  summary["inputs"] = inputs;
  return summary;
}

Json reconstruct(const InvertOptions& options, const Reporter& reporter) {
  auto [order, inputs] = round_trip("reconstruct", options, reporter);
  const Images& images = order.job.images;
  const Range range = order.job.sampler->training().range;
  std::vector<double> errors(images.count);
  order.required = images.indices();
  order.inspect = [&](std::span<const int64_t> indices, const at::Tensor& samples) {
    const at::Tensor originals = images.edit.originals(indices);
    for (int64_t i = 0; i < std::ssize(indices); ++i)
      errors[indices[i]] = std::pow(distance_between(samples[i], originals[i], range), 2);
  };
  Json summary = produce(order, reporter);
  summary.update(
      {{"inputs", inputs},
       {"errors", errors},
       {"mean_squared_error", std::reduce(errors.begin(), errors.end()) / static_cast<double>(images.count)}});
  return summary;
}

void report_unlike_inversion(const fs::path& noise, const Json& record, const Notify& notify) {
  if (noise.empty() || !fs::exists(record_beside(noise))) return;
  Json inverted = read_json(record_beside(noise));
  Json settings = field(inverted, "settings", Json::object());
  if (field(settings, "command", Json()) != "invert" ||
      field(inverted, "hash", Json()) != record["settings"]["noise"]["hash"])
    return;
  Json wanted = record;
  for (const char* key : {"command", "originals", "refine", "noise", "seed", "precision", "variance", "decoder"}) {
    inverted["settings"].erase(key);
    wanted["settings"].erase(key);
  }
  if (const std::optional<std::string> difference = first_difference(inverted, wanted))
    notify(fmt::format("{} was inverted with {}, so the pictures will differ", noise.string(), *difference));
}

}  // namespace ddim
