#include "commands/compare.h"

#include <fmt/ranges.h>

#include <map>

#include "base/stopwatch.h"
#include "commands/job_record.h"
#include "commands/production.h"
#include "ddim/runtime/plan_file.h"
#include "io/picture.h"
#include "outputs/compare_files.h"

namespace ddim {
namespace {

std::vector<int> default_steps(int train_steps) {
  std::vector<int> steps{100, 50, 20, 10};
  std::erase_if(steps, [&](int count) { return count > train_steps; });
  return steps.empty() ? std::vector{train_steps} : steps;
}

std::vector<ComparedRow> choose_rows(const CompareOptions& options, const Training& training, ModelTraits traits,
                                     const std::vector<Solver>& plans = {}) {
  std::vector<ComparedRow> rows;
  const auto add = [&](const char* grid, Method method, std::optional<int> steps, std::optional<double> eta) {
    SolverOptions solver = options.shared;
    solver.method = method;
    solver.steps = steps;
    solver.eta = eta;
    rows.push_back({make_solver(training, solver, traits), grid});
  };
  if (options.full_ddpm) add(kCompareGrids[0], Method::kDdpm, {}, {});
  for (const auto& [method, eta] : options.methods) {
    for (const int steps : options.steps.empty() ? default_steps(training.train_steps) : options.steps) {
      add(kCompareGrids[0], method, steps, eta);
    }
  }
  for (const Solver& plan : plans) rows.push_back({plan, kCompareGrids[0]});
  for (const double eta : options.etas) add(kCompareGrids[1], Method::kDdim, options.eta_steps, eta);
  return rows;
}

// A row that repeats another's settings is sampled once.
void add_quality(std::vector<ComparedRow>& rows, const Job& job, const Images& images, Judge judge,
                 const Reporter& reporter) {
  const Statistics reference = judge.reference();
  std::map<Json, double> known;
  for (ComparedRow& row : rows) {
    const auto [entry, is_new] = known.try_emplace(solver_settings(row.solver));
    const std::string title = fmt::format("{}", fmt::join(label_of(row.solver), ", "));
    const auto next = [&, done = int64_t{0}](int64_t count) mutable {
      const at::Tensor samples = job.sampler->sample(row.solver.plan, images.part(done, count), reporter.stage(title));
      done += count;
      return to_pixels(samples, job.sampler->training().range);
    };
    if (is_new) entry->second = frechet_distance(judge.measure({images.count, next}, title), reference);
    row.frechet_distance = entry->second;
  }
}

}  // namespace

CompareResult compare(const CompareOptions& options, const Reporter& reporter) {
  const CompareFiles files(options.output);
  files.check(1);
  Model model = load_model(options.job.model, options.job.training, reporter);
  choose_rows(options, model.training, {.learns_variance = true});
  const Job job = make_job(std::move(model), options.job, reporter);
  const Sampler& sampler = *job.sampler;
  sampler.require_pictures();
  std::vector<Solver> plans;
  plans.reserve(options.plans.size());
  for (const std::string& source : options.plans)
    plans.push_back(load_plan(source, sampler, job.images.guidance, reporter.notify));
  std::vector<ComparedRow> rows = choose_rows(options, sampler.training(), sampler.traits(), plans);
  check_grid_size(job.images.count * std::ssize(rows), sampler.output_shape());

  const Ownership owner(files.paths(), reporter);
  // The report holds the grids again, in base 64.
  files.check(3 * labelled_grid_bytes(std::ssize(rows), job.images.count, sampler.output_shape()));

  if (options.quality_count > 0) {
    ImageOptions judged = options.job.images;
    judged.count = options.quality_count;
    // The precision is that of the samplers under comparison, and not of what measures them.
    EngineOptions judging = options.job.engine;
    judging.precision = Precision::kFloat32;
    add_quality(rows, job, choose_images(sampler.training(), judged),
                Judge(options.quality, sampler.model().name, judging, reporter), reporter);
  }

  std::map<std::optional<int>, at::Tensor> converged;
  // This is also the warm-up.
  for (const ComparedRow& row : rows) {
    const std::optional<int> start = limiting_start(row.solver);
    if (converged.contains(start)) continue;
    converged[start] =
        sampler.sample(converged_solver(sampler.training(), options.shared.clip, sampler.traits(), start).plan,
                       job.images, reporter.stage("converged images"));
  }
  for (ComparedRow& row : rows) {
    const Progress progress = reporter.stage(fmt::format("{}", fmt::join(label_of(row.solver), ", ")));
    const Stopwatch stopwatch;
    row.samples = sampler.sample(row.solver.plan, job.images, progress);
    row.seconds = stopwatch.seconds();
    if (row.solver.options.eta == 0)
      row.rmse = distance_between(row.samples, converged[limiting_start(row.solver)], sampler.training().range);
  }

  int64_t blown_up = 0;
  for (const ComparedRow& row : rows) blown_up += count_blown_up(row.samples, sampler.training().range);
  report_blown_up(blown_up, job.images.count * std::ssize(rows), reporter.notify);

  const Comparison comparison{rows, sampler.training().range, make_record(options.job, job),
                              model_title(options.job.model, sampler), sampler.engine().threads};
  const Json other_settings{sampler.engine().threads, sampler.engine().batch, options.quality_count,
                            options.quality.features, options.quality.reference};
  files.publish(owner, comparison, dump_json(other_settings));
  return {comparison, files.paths()};
}

}  // namespace ddim
