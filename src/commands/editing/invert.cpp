#include "commands/editing/invert.h"

#include "commands/editing/inversion.h"
#include "commands/editing/originals.h"
#include "commands/production.h"
#include "io/file.h"

namespace ddim {
namespace {

enum class Trip { kOneWay, kThereAndBack };

Reconstruction invert_pictures(Trip trip, const InvertOptions& options, const Reporter& reporter) {
  Model model = load_for_pictures(options, reporter);
  const Originals originals(options.inputs, model.training, reporter.notify);
  JobOptions chosen = options.job;
  chosen.images.classes = classes_of_pictures(model.training, chosen.images.classes);
  chosen.images.count = std::min(chosen.images.count.value_or(originals.count()), originals.count());
  Job job = make_job(std::move(model), chosen, reporter);
  const Sampler& sampler = *job.sampler;
  Solver solver = make_solver(sampler.training(), options.solver, sampler.traits());
  Inversion inversion(solver, sampler.training(), options.refinements);
  job.images.edit = inversion.edit(originals.load(job.images.count, sampler.engine(), reporter), job.images);

  if (trip == Trip::kOneWay) solver.plan.clear();
  Order order = make_order(chosen, job, solver, options.output,
                           {{"command", trip == Trip::kOneWay ? "invert" : "reconstruct"},
                            {"originals", originals.describe()},
                            {"refine", inversion.setting()}});
  std::vector<double> errors(job.images.count);
  if (trip == Trip::kThereAndBack) {
    order.required = job.images.indices();
    order.inspect = [&](std::span<const int64_t> indices, const at::Tensor& samples) {
      const at::Tensor pictures = job.images.edit.originals(indices);
      for (int64_t i = 0; i < std::ssize(indices); ++i)
        errors[indices[i]] = std::pow(distance_between(samples[i], pictures[i], sampler.training().range), 2);
    };
  }
  Production production = produce(order, reporter);
  inversion.report_misses([&](int64_t index) { return originals.name_of(index); }, reporter.notify);
  production.inputs = originals.files();
  production.calls = inversion.most_calls() + std::ssize(solver.plan);
  return {production, errors};
}

}  // namespace

Model load_for_pictures(const InvertOptions& options, const Reporter& reporter) {
  check_output(options.output);
  refuse_among(options.output, options.inputs);
  return load_for(options.job, options.solver, reporter);
}

std::vector<std::string> classes_of_pictures(const Training& training, const std::vector<std::string>& given) {
  if (!given.empty() || (training.classes == 0 && !training.null_class)) return given;
  if (!training.null_class) throw UsageError("the model needs to know what the pictures show; give `class`");
  return {std::to_string(*training.null_class)};
}

Production invert(const InvertOptions& options, const Reporter& reporter) {
  if (lower_extension(options.output.path) != ".npy") throw UsageError("latents are not pictures; use `out` NAME.npy");
  return invert_pictures(Trip::kOneWay, options, reporter).production;
}

Reconstruction reconstruct(const InvertOptions& options, const Reporter& reporter) {
  return invert_pictures(Trip::kThereAndBack, options, reporter);
}

}  // namespace ddim
