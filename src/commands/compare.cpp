#include "commands/compare.h"

#include <fmt/ranges.h>

#include <map>

#include "base/stopwatch.h"
#include "base/text.h"
#include "commands/job_record.h"
#include "commands/production.h"
#include "ddim/runtime/plan_file.h"
#include "io/picture.h"
#include "io/png.h"
#include "outputs/compare_files.h"
#include "outputs/page.h"

namespace ddim {
namespace {

constexpr std::array kGrids = CompareFiles::kGrids;

struct Row {
  Solver solver;
  std::string grid;
  at::Tensor samples{};
  double seconds = 0;
  std::optional<double> rmse{};
  std::optional<double> frechet_distance{};
};

std::vector<int> default_steps(int train_steps) {
  std::vector<int> steps{100, 50, 20, 10};
  std::erase_if(steps, [&](int count) { return count > train_steps; });
  return steps.empty() ? std::vector{train_steps} : steps;
}

std::vector<Row> choose_rows(const CompareOptions& options, const Training& training, ModelTraits traits,
                             const std::vector<Solver>& plans = {}) {
  std::vector<Row> rows;
  const auto add = [&](const char* grid, Method method, std::optional<int> steps, std::optional<double> eta) {
    SolverOptions solver = options.shared;
    solver.method = method;
    solver.steps = steps;
    solver.eta = eta;
    rows.push_back({make_solver(training, solver, traits), grid});
  };
  if (options.full_ddpm) add(kGrids[0], Method::kDdpm, {}, {});
  for (const auto& [method, eta] : options.methods) {
    for (const int steps : options.steps.empty() ? default_steps(training.train_steps) : options.steps) {
      add(kGrids[0], method, steps, eta);
    }
  }
  for (const Solver& plan : plans) rows.push_back({plan, kGrids[0]});
  for (const double eta : options.etas) add(kGrids[1], Method::kDdim, options.eta_steps, eta);
  return rows;
}

std::vector<std::string> label_of(const Solver& solver) {
  constexpr std::array kTitles{"DDIM", "DDPM", "DPM++", "UniPC"};
  static_assert(kTitles.size() == names(Method{}).size());
  std::string name = solver.plan_hash.empty() ? kTitles[static_cast<size_t>(solver.method)] : "Fitted plan";
  if (solver.plan_hash.empty() && (solver.method == Method::kDdim || solver.method == Method::kDpmSolver)) {
    name += fmt::format(", eta {}", solver.options.eta);
  }
  return {name, counted(std::ssize(solver.timesteps), "step")};
}

std::string grid_png(std::string_view name, const std::vector<Row>& rows, Range range, Json record) {
  std::vector<LabelledRow> labelled;
  for (const Row& row : rows) {
    if (row.grid != name) continue;
    labelled.push_back({label_of(row.solver), to_pixels(row.samples, range)});
    record["rows"].push_back(solver_settings(row.solver));
  }
  return encode_png(make_labelled_grid(labelled), dump_json(record));
}

Json table_of(const std::vector<Row>& rows) {
  Json table;
  for (const Row& row : rows) {
    table.push_back({{"sampler", row.solver.name()},
                     {"steps", row.solver.timesteps.size()},
                     {"eta", row.solver.options.eta},
                     {"calls", row.solver.plan.size()},
                     {"images", row.samples.size(0)},
                     {"seconds", row.seconds},
                     {"speedup", rows[0].seconds / row.seconds},
                     {"rmse", row.rmse ? Json(*row.rmse) : Json()},
                     {"frechet_distance", row.frechet_distance ? Json(*row.frechet_distance) : Json()},
                     {"grid", row.grid}});
  }
  return table;
}

std::string csv_of(const Json& table) {
  std::string csv = fmt::format("{}\n", fmt::join(kCompareColumns, ","));
  for (const Json& row : table) {
    for (const char* column : kCompareColumns) csv += cell_text(row, column) + ",";
    csv.back() = '\n';
  }
  return csv;
}

Json report_of(const std::vector<Row>& rows, Json table, const Json& record) {
  for (size_t i = 0; i < rows.size(); ++i) {
    table[i]["method"] = label_of(rows[i].solver)[0];
    table[i]["plan"] = rows[i].solver.plan_name;
  }
  return {{"rows", table}, {"settings", record["settings"]}, {"made_by", record["made_by"]}};
}

// A row that repeats another's settings is sampled once.
void add_quality(std::vector<Row>& rows, const Job& job, const Images& images, Judge judge, const Reporter& reporter) {
  const Statistics reference = judge.reference();
  std::map<Json, double> known;
  for (Row& row : rows) {
    const auto [entry, is_new] = known.try_emplace(solver_settings(row.solver));
    const std::string title = fmt::format("{}", fmt::join(label_of(row.solver), ", "));
    const auto next = [&, part = images](int64_t count) mutable {
      part.count = count;
      const at::Tensor samples = job.sampler->sample(row.solver.plan, part, reporter.stage(title));
      part.first += count;
      return to_pixels(samples, job.sampler->training().range);
    };
    if (is_new) entry->second = frechet_distance(judge.measure({images.count, next}, title), reference);
    row.frechet_distance = entry->second;
  }
}

}  // namespace

std::string cell_text(const Json& row, std::string_view column) {
  const Json& cell = row[column];
  if (cell.is_number_float()) return fmt::format("{:.5g}", cell.get<double>());
  return cell.is_null() ? "" : cell.is_string() ? cell.get<std::string>() : cell.dump();
}

Json compare(const CompareOptions& options, const Reporter& reporter) {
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
  std::vector<Row> rows = choose_rows(options, sampler.training(), sampler.traits(), plans);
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
  for (const Row& row : rows) {
    const std::optional<int> start = limiting_start(row.solver);
    if (converged.contains(start)) continue;
    converged[start] =
        sampler.sample(converged_solver(sampler.training(), options.shared.clip, sampler.traits(), start).plan,
                       job.images, reporter.stage("converged images"));
  }
  for (Row& row : rows) {
    const Progress progress = reporter.stage(fmt::format("{}", fmt::join(label_of(row.solver), ", ")));
    const Stopwatch stopwatch;
    row.samples = sampler.sample(row.solver.plan, job.images, progress);
    row.seconds = stopwatch.seconds();
    if (row.solver.options.eta == 0)
      row.rmse = distance_between(row.samples, converged[limiting_start(row.solver)], sampler.training().range);
  }

  int64_t blown_up = 0;
  for (const Row& row : rows) blown_up += count_blown_up(row.samples, sampler.training().range);
  report_blown_up(blown_up, job.images.count * std::ssize(rows), reporter.notify);

  const Json record = make_record(options.job, job);
  const Json table = table_of(rows);
  Json report = report_of(rows, table, record);
  std::array<std::string, kGrids.size()> grids;
  for (size_t i = 0; i < kGrids.size(); ++i) {
    grids[i] = grid_png(kGrids[i], rows, sampler.training().range, record);
    report["grids"][kGrids[i]] = png_url(grids[i]);
  }
  report.update({{"model", model_title(options.job.model, sampler)}, {"threads", sampler.engine().threads}});
  const Json other_settings{sampler.engine().threads, sampler.engine().batch, options.quality_count,
                            options.quality.features, options.quality.reference};
  files.publish(owner, grids, csv_of(table), report, dump_json(other_settings));
  Json summary = record["made_by"];
  summary.update({{"rows", table}, {"files", files.paths()}});
  return summary;
}

}  // namespace ddim
