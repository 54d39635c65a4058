#include "tasks/editing/edit.h"

#include <cmath>

#include "io/file.h"
#include "tasks/editing/originals.h"
#include "tasks/production.h"

namespace ddim {
namespace {

constexpr double kVariationStrength = 0.6;
// As in RePaint. With a third as many, the new part often fails to join the old.
constexpr int kMaskRepeats = 9;
// Without guidance, a picture often keeps its old class.
constexpr double kClassChangeGuidance = 3;

// A picture of unknown class should stay what it is, and not become each class in turn.
std::vector<std::string> target_classes(const EditOptions& options, const Training& training) {
  const std::vector<std::string>& given = options.common.job.images.classes;
  if (!given.empty() || (training.classes == 0 && !training.null_class && options.source_classes.empty())) return given;
  if (!options.source_classes.empty()) throw UsageError("--source-class needs --class, which the picture becomes");
  if (!training.null_class) throw UsageError("the model needs to know what the picture shows; give --class");
  return {std::to_string(*training.null_class)};
}

bool resamples(const EditOptions& options) {
  const Method method = options.common.solver.method;
  return !options.mask.empty() && options.source_classes.empty() &&
         (method == Method::kDdim || method == Method::kDdpm);
}

// A refined latent holds the picture's grain, which another class turns into speckles.
int refinements_for(const EditOptions& options) {
  const int refinements = options.common.refinements.value_or(resamples(options) ? kMaskRepeats : 0);
  if (refinements > 0 && !resamples(options) && options.source_classes.empty())
    throw UsageError("--refine belongs to --source-class, or to --mask with ddim or ddpm; drop it");
  return refinements;
}

// The solver's last steps.
Solver shortened(Solver solver, double strength, const EditOptions& options, const Sampler& sampler) {
  const int64_t steps = std::max<int64_t>(std::lround(strength * static_cast<double>(solver.timesteps.size())), 1);
  solver.timesteps.erase(solver.timesteps.begin(), solver.timesteps.end() - (strength > 0 ? steps : 0));
  SolverOptions part = options.common.solver;
  part.timesteps = solver.timesteps;
  if (solver.timesteps.empty()) {
    solver.plan.clear();
  } else if (resamples(options)) {
    solver.plan =
        resampling_plan(sampler.training().schedule(), solver.timesteps, refinements_for(options), solver.options);
  } else {
    solver.plan = make_solver(sampler.training(), part, sampler.traits()).plan;
  }
  return solver;
}

}  // namespace

Json edit(const EditOptions& options, const Reporter& reporter) {
  const InvertOptions& common = options.common;
  if (!options.mask.empty()) refuse_among(common.output, {options.mask});
  auto [job, solver] = prepare_inversion(common, reporter);
  const Training& training = job.sampler->training();
  const bool inverts = !options.source_classes.empty();
  const double strength = options.strength.value_or(inverts || !options.mask.empty() ? 1 : kVariationStrength);
  Json settings{{"command", "edit"}, {"strength", strength}, {"refine", refinements_for(options)}};
  const Solver taken = shortened(solver, strength, options, *job.sampler);

  const Originals originals(common.inputs, job.sampler, reporter.notify);
  JobOptions chosen = common.job;
  chosen.images.classes = target_classes(options, training);
  if (inverts && training.null_class && !chosen.images.guidance) chosen.images.guidance = kClassChangeGuidance;
  const int64_t classes = std::ssize(choose_classes(training, chosen.images.classes));
  chosen.images.count =
      chosen.images.count.value_or(originals.count() == 1 ? std::max<int64_t>(classes, 1) : originals.count());
  job.images = choose_images(training, chosen.images);

  Edit& edit = job.images.edit;
  if (inverts) {
    edit.source_classes = choose_classes(training, options.source_classes);
    settings["source_class"] = edit.source_classes;
    // Eta belongs to the way back.
    Solver backwards = taken;
    backwards.options.eta = 0;
    edit.inversion = inversion_of(backwards, training, refinements_for(options));
  } else if (!taken.plan.empty()) {
    // The last trace of the original would otherwise show through a mask.
    edit.alpha_bar = strength == 1 && !options.mask.empty() ? 0 : taken.plan.front().alpha_bar;
  }
  if (!options.mask.empty()) {
    edit.mask = read_mask(options.mask, training.shape, reporter.notify);
    settings["mask"] = identify(options.mask);
  }
  edit.originals = originals.load(std::min(job.images.count, originals.count()), reporter);
  settings["originals"] = originals.describe();

  Order order = make_order(chosen, job, solver, common.output, settings);
  order.solver = taken;
  Json summary = produce(order, reporter);
  summary["inputs"] = originals.files();
  return summary;
}

}  // namespace ddim
