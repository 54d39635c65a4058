#include "commands/editing/edit.h"

#include <cmath>

#include "commands/editing/inversion.h"
#include "commands/editing/mask.h"
#include "commands/production.h"
#include "io/file.h"

namespace ddim {
namespace {

constexpr double kVariationStrength = 0.6;
// As in RePaint. With a third as many, the new part often fails to join the old.
constexpr int kMaskRepeats = 9;
// Without guidance, a picture often keeps its old class.
constexpr double kClassChangeGuidance = 3;

bool resamples(const EditOptions& options) {
  const Method method = options.common.solver.method;
  return !options.mask.empty() && options.source_classes.empty() &&
         (method == Method::kDdim || method == Method::kDdpm);
}

// A refined latent holds the picture's grain, which another class turns into speckles.
int refinements_for(const EditOptions& options) {
  const int refinements = options.common.refinements.value_or(resamples(options) ? kMaskRepeats : 0);
  if (refinements > 0 && !resamples(options) && options.source_classes.empty())
    throw UsageError("`refinements` belongs to `source_class`, or to `mask` with ddim or ddpm; drop it");
  return refinements;
}

// The solver's last steps.
Solver shortened(Solver solver, double strength, int refinements, const EditOptions& options, const Sampler& sampler) {
  const int64_t steps = std::max<int64_t>(std::lround(strength * static_cast<double>(solver.timesteps.size())), 1);
  solver.timesteps.erase(solver.timesteps.begin(), solver.timesteps.end() - (strength > 0 ? steps : 0));
  SolverOptions part = options.common.solver;
  part.timesteps = solver.timesteps;
  if (solver.timesteps.empty()) {
    solver.plan.clear();
  } else if (resamples(options)) {
    solver.plan = resampling_plan(sampler.training().schedule(), solver.timesteps, refinements, solver.options);
  } else {
    solver.plan = make_solver(sampler.training(), part, sampler.traits()).plan;
  }
  return solver;
}

}  // namespace

Production edit(const EditOptions& options, const Reporter& reporter) {
  const InvertOptions& common = options.common;
  if (!options.mask.empty()) refuse_among(common.output, {options.mask});
  const bool inverts = !options.source_classes.empty();
  if (inverts && common.job.images.classes.empty())
    throw UsageError("`source_class` needs `class`, which the picture becomes");
  const int refinements = refinements_for(options);
  Model model = load_for_pictures(common, reporter);
  const Training training = model.training;

  const Originals originals(common.inputs, training, reporter.notify);
  JobOptions chosen = common.job;
  chosen.images.classes = classes_of_pictures(training, chosen.images.classes);
  if (inverts && training.null_class && !chosen.images.guidance) chosen.images.guidance = kClassChangeGuidance;
  const int64_t classes = std::ssize(choose_classes(training, chosen.images.classes));
  chosen.images.count =
      chosen.images.count.value_or(originals.count() == 1 ? std::max<int64_t>(classes, 1) : originals.count());
  Job job = make_job(std::move(model), chosen, reporter);

  const Solver solver = make_solver(training, common.solver, job.sampler->traits());
  const double strength = options.strength.value_or(inverts || !options.mask.empty() ? 1 : kVariationStrength);
  Json settings{{"command", "edit"}, {"strength", strength}, {"refine", refinements}};
  const Solver taken = shortened(solver, strength, refinements, options, *job.sampler);

  Edit& edit = job.images.edit;
  if (inverts) {
    edit.source_classes = choose_classes(training, options.source_classes);
    settings["source_class"] = edit.source_classes;
    // Eta belongs to the way back.
    Solver backwards = taken;
    backwards.options.eta = 0;
    edit.inversion = Inversion(backwards, training, refinements).plan();
  } else if (!taken.plan.empty()) {
    // What is left of the original would otherwise show through a mask.
    edit.alpha_bar = strength == 1 && !options.mask.empty() ? 0 : taken.plan.front().alpha_bar;
  }
  if (!options.mask.empty()) {
    edit.mask = read_mask(options.mask, training.shape, originals, reporter.notify);
    settings["mask"] = identify(options.mask);
  }
  edit.originals = originals.load(std::min(job.images.count, originals.count()), job.sampler->engine(), reporter);
  settings["originals"] = originals.describe();

  Order order = make_order(chosen, job, solver, common.output, settings);
  order.solver = taken;
  Production production = produce(order, reporter);
  production.inputs = originals.files();
  return production;
}

}  // namespace ddim
