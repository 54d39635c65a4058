#include "commands/tune.h"

#include "base/machine.h"
#include "base/stopwatch.h"
#include "graph/layout.h"
#include "outputs/ownership.h"
#include "runtime/plan_fitting.h"

namespace ddim {
namespace {

// Every value of a sample is evidence for the few weights, so larger samples need fewer noises.
int64_t default_count(const Training& training) {
  constexpr int64_t kValues = 300'000;
  return std::clamp<int64_t>(kValues / graph::element_count(training.shape), 12, 384);
}

void check_size(const Images& practice, const Training& training) {
  constexpr double kBytesPerValue = 1000;
  const double bytes =
      kBytesPerValue * static_cast<double>(practice.count) * static_cast<double>(graph::element_count(training.shape));
  if (practice.count < 2 || bytes > static_cast<double>(usable_memory())) {
    throw UsageError("`count` must be at least 3, and small enough for the paths to fit in memory");
  }
}

}  // namespace

TuneResult tune(const TuneOptions& options, const Reporter& reporter) {
  const Stopwatch stopwatch;
  if (options.clip == Clip::kKeep) throw UsageError("a plan works from x0 alone; use `clip` rederive or none");
  constexpr int64_t kPlanBytes = 32 << 10;
  check_new_file(options.output, kPlanBytes);
  Job job = prepare_job(options.job, reporter, SolverOptions{.steps = options.steps});
  const Sampler& sampler = *job.sampler;
  const Training& training = sampler.training();
  const auto has_rows = [](const Rows& rows) { return rows.array().size(0) > 1; };
  const bool count_is_set = options.job.images.count || std::ranges::any_of(job.images.conditions, has_rows) ||
                            std::ranges::any_of(job.images.negative.conditions, has_rows);
  const int64_t count = count_is_set ? job.images.count : default_count(training);
  job.images.count = count * 2 / 3;
  const Images unseen = job.images.part(job.images.count, count - job.images.count);
  check_size(job.images, training);

  const Ownership owner({options.output.path}, reporter);
  refuse_existing(options.output);
  const FittedPlan fitted = fit_plan(sampler, job.images, options.steps, options.clip, reporter);
  const Plan converged = converged_solver(training, options.clip, sampler.traits()).plan;
  const at::Tensor target = sampler.sample(converged, unseen, reporter.stage("checking on other noises"));
  std::vector<std::pair<std::string, double>> errors;
  const auto judge = [&](std::string_view name, const Plan& plan) {
    errors.emplace_back(name,
                        distance_between(sampler.sample(plan, unseen, reporter.stage(name)), target, training.range));
  };
  judge("plan", fitted_plan(training.schedule(), fitted.timesteps, fitted.weights, fitted.clip));
  for (const Method method : {Method::kUniPc, Method::kDdim}) {
    judge(name_of(method), make_solver(training, {.method = method, .steps = options.steps, .clip = fitted.clip}).plan);
  }
  owner.publish(options.output, dump_json(plan_to_json(fitted, sampler, job.images.guidance), 1) + "\n");
  return {fitted.timesteps, errors, job.images.count, unseen.count, stopwatch.seconds()};
}

}  // namespace ddim
