#include "commands/teaching/explain.h"

#include <numeric>
#include <set>

#include "base/stopwatch.h"
#include "base/text.h"
#include "commands/job_record.h"
#include "commands/teaching/path_recorder.h"
#include "io/file.h"
#include "io/fit_picture.h"
#include "io/picture.h"
#include "io/png.h"
#include "outputs/ownership.h"
#include "outputs/page.h"

namespace ddim {
namespace {

constexpr size_t kMaxPageSteps = 1000;
constexpr int64_t kMaxPageValues = int64_t{1} << 26U;
constexpr int64_t kMaxPictureSide = 96;

// Every setting of the page's controls: three schedules, each at several etas.
class Choices {
 public:
  Choices(const Solver& solver, int eta_divisions) : etas_{solver.options.eta} {
    const std::vector<int>& all = solver.timesteps;
    if (solver.plan.empty() || solver.plan.size() > kMaxPageSteps)
      throw UsageError("a page shows 1 to {} steps, not {}; change `steps`", kMaxPageSteps, solver.plan.size());
    for (int i = 0; i <= eta_divisions; ++i) etas_.insert(static_cast<double>(i) / eta_divisions);
    std::vector<int> skipping;
    for (size_t i = 0; i < all.size(); i += std::max<size_t>(all.size() / 10, 2)) skipping.push_back(all[i]);
    schedules_ = {{"Full", all}, {"Skipping", skipping}, {"Single jump", {all[0]}}};
    data_ = {{"etas", etas_}, {"eta", solver.options.eta}, {"variance", solver.options.variance}};
  }

  int64_t steps() const {
    int64_t total = 0;
    for (const auto& schedule : schedules_) total += std::ssize(etas_) * std::ssize(schedule.second);
    return total;
  }

  Json run_each(SolverOptions options, const std::function<Json(const SolverOptions&)>& run) const {
    Json data = data_;
    for (const auto& [name, timesteps] : schedules_) {
      options.timesteps = timesteps;
      Json runs;
      for (const double eta : etas_) {
        options.eta = eta;
        runs.push_back(run(options));
      }
      data["schedules"].push_back({{"name", name}, {"runs", std::move(runs)}});
    }
    return data;
  }

 private:
  std::set<double> etas_;
  std::vector<std::pair<const char*, std::vector<int>>> schedules_;
  Json data_;
};

Ownership own_page(const OutputOptions& output, int64_t bytes, const Reporter& reporter) {
  Ownership owner({output.path}, reporter);
  check_replaceable(output, is_own_page, bytes);
  return owner;
}

void publish_page(const Ownership& owner, const OutputOptions& output, const Json& data) {
  owner.publish(output, make_page(Page::kExplain, data),
                [](const std::filesystem::path& path) { return is_unedited_page(path); });
}

Explanation explain_scalar(const ExplainOptions& options, const Reporter& reporter) {
  const ScalarExample& example = options.example;
  const Training training = example.training(options.job.training);
  SolverOptions chosen = options.solver;
  chosen.variance = chosen.variance.value_or(Variance::kFull);
  const Solver solver = make_solver(training, chosen);
  Explanation result{.scalar = example.run(training, solver)};
  if (options.output.path.empty()) return result;

  Json data = Choices(solver, 20).run_each(chosen, [&](const SolverOptions& each) {
    return to_json(example.run(training, make_solver(training, each)));
  });
  data.update({{"target", example.x0}, {"eps", example.eps}, {"columns", kScalarColumns}});
  publish_page(own_page(options.output, 1, reporter), options.output, data);
  result.files = {options.output.path};
  return result;
}

// The height and width at which the page holds a picture.
std::pair<int64_t, int64_t> shown_size(const Shape& shape) {
  const int64_t longer = std::max({shape[1], shape[2], kMaxPictureSide});
  return {std::max<int64_t>(shape[1] * kMaxPictureSide / longer, 1),
          std::max<int64_t>(shape[2] * kMaxPictureSide / longer, 1)};
}

// Each step's pictures, and in place of the example's numbers their distances from the converged images.
Json run_model(const Job& job, const Plan& plan, const at::Tensor& converged, const Progress& progress) {
  const Sampler& sampler = *job.sampler;
  std::vector<size_t> all(plan.size());
  std::iota(all.begin(), all.end(), 0);
  const PathRecorder paths(sampler, job.images.first, job.images.count, all);
  sampler.stream(plan, job.images, paths.indices(), {}, progress, paths.watcher());
  const auto distance = [&](const at::Tensor& x) { return distance_between(x, converged, sampler.training().range); };
  const auto picture = [&](const at::Tensor& x) {
    const auto [height, width] = shown_size(sampler.output_shape());
    const at::Tensor pixels = with_size(to_pixels(sampler.decode(x), sampler.training().range), height, width);
    return png_url(encode_png(make_grid(pixels, job.images.count)));
  };
  const at::Tensor end = paths.states()[-1];
  Json run{{"end", distance(end)}, {"error", distance(end)}, {"picture", picture(end)}};
  for (int64_t i = 0; i < std::ssize(plan); ++i) {
    run["steps"].push_back({{"t", plan[i].timestep},
                            {"alpha_bar", plan[i].alpha_bar},
                            {"x", distance(paths.states()[i])},
                            {"x0", distance(paths.estimates()[i])},
                            {"next", distance(paths.states()[i + 1])},
                            {"picture", picture(paths.states()[i])},
                            {"x0_picture", picture(paths.estimates()[i])}});
  }
  return run;
}

Explanation explain_model(const ExplainOptions& options, const Reporter& reporter) {
  JobOptions chosen = options.job;
  chosen.images.seed = options.example.seed.value_or(0);
  chosen.images.count = chosen.images.count.value_or(1);
  Job job = prepare_job(chosen, reporter, options.solver);
  const Sampler& sampler = *job.sampler;
  sampler.require_pictures();
  const Training& training = sampler.training();
  const Solver solver = make_solver(training, options.solver, sampler.traits());
  const Choices choices(solver, 4);
  const auto [height, width] = shown_size(sampler.output_shape());
  const int64_t values = 2 * choices.steps() * sampler.output_shape()[0] * height * width;
  if (!options.job.images.count && chosen.images.noise.empty() && chosen.images.conditions.empty())
    job.images.count = std::clamp<int64_t>(kMaxPageValues / 16 / values, 1, 4);
  if (job.images.count * values > kMaxPageValues)
    throw UsageError("the page would be too large to open; lower `count` or `steps`");

  // Its pictures are in base 64.
  const Ownership owner = own_page(options.output, 2 * job.images.count * values, reporter);
  const Stopwatch stopwatch;
  const Plan to_converged =
      converged_solver(training, options.solver.clip, sampler.traits(), limiting_start(solver)).plan;
  const PathRecorder converged(sampler, job.images.first, job.images.count, {to_converged.size() - 1});
  sampler.stream(to_converged, job.images, converged.indices(), {}, reporter.stage("converged images"),
                 converged.watcher());
  size_t calls = to_converged.size();
  Json data = choices.run_each(options.solver, [&](const SolverOptions& each) {
    const Plan plan = make_solver(training, each, sampler.traits()).plan;
    calls += plan.size();
    const std::string title = fmt::format("{}, eta {}", counted(std::ssize(plan), "step"), *each.eta);
    return run_model(job, plan, converged.states()[-1], reporter.stage(title));
  });
  data.update({{"target", 0},
               {"model", model_title(options.job.model, sampler)},
               {"seed", job.images.seed},
               {"count", job.images.count}});
  for (const auto& column : kScalarColumns) {
    if (data["schedules"][0]["runs"][0]["steps"][0].contains(column.first)) data["columns"].push_back(Json(column));
  }
  publish_page(owner, options.output, data);
  return {.files = {options.output.path}, .count = job.images.count, .calls = calls, .seconds = stopwatch.seconds()};
}

}  // namespace

Explanation explain(const ExplainOptions& options, const Reporter& reporter) {
  ExplainOptions settled = options;
  const bool scalar = options.job.model.empty();
  if (!scalar && settled.output.path.empty()) settled.output.path = "outputs/explain.html";
  if (!settled.output.path.empty()) {
    const std::string extension = lower_extension(settled.output.path);
    if (extension != ".html" && extension != ".htm") throw UsageError("`out` is a page; use NAME.html");
    check_replaceable(settled.output, is_own_page);
  }
  return scalar ? explain_scalar(settled, reporter) : explain_model(settled, reporter);
}

}  // namespace ddim
