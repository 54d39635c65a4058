#include "tasks/compare.h"

#include <fmt/ranges.h>

#include "io/file.h"
#include "io/output_file.h"
#include "io/picture.h"
#include "io/png.h"
#include "tasks/record.h"
#include "tasks/sinks/sink.h"
#include "tasks/stopwatch.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kTimingHeader = "sampler,steps,eta,calls,images,seconds,speedup";

struct Row {
  Solver solver;
  std::string grid;
  at::Tensor samples{};
  double seconds = 0;
};

std::vector<int> default_steps(int train_steps) {
  std::vector<int> steps{100, 50, 20, 10};
  std::erase_if(steps, [&](int count) { return count > train_steps; });
  return steps.empty() ? std::vector{train_steps} : steps;
}

std::vector<Row> choose_rows(const CompareOptions& options, const Training& training, ModelTraits traits) {
  std::vector<Row> rows;
  const auto add = [&](const char* grid, Method method, std::optional<int> steps, std::optional<double> eta) {
    SolverOptions solver = options.shared;
    solver.method = method;
    solver.steps = steps;
    solver.eta = eta;
    rows.push_back({make_solver(training, solver, traits), grid});
  };
  if (options.reference) add("samplers.png", Method::kDdpm, {}, {});
  for (const Method method : options.methods) {
    for (const int steps : options.steps.empty() ? default_steps(training.train_steps) : options.steps) {
      add("samplers.png", method, steps, {});
    }
  }
  for (const double eta : options.etas) add("eta.png", Method::kDdim, options.eta_steps, eta);
  return rows;
}

void check_outputs(const CompareOptions& options) {
  for (const char* name : {"samplers.png", "eta.png"}) check_picture_path({options.folder / name, options.overwrite});
  const fs::path table = options.folder / "timing.csv";
  check_writable(table);
  if (!options.overwrite && fs::exists(table) && read_start(table, kTimingHeader.size()) != kTimingHeader) {
    throw Error("{} exists and ddim did not write it; choose another --out or add --overwrite", table.string());
  }
}

std::vector<std::string> label_of(const Solver& solver) {
  std::string name(name_of(solver.method));
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  if (solver.method != Method::kDdpm) name += fmt::format(", eta {}", solver.options.eta);
  return {name, fmt::format("{} step{}", solver.timesteps.size(), solver.timesteps.size() == 1 ? "" : "s")};
}

void write_grid(const fs::path& path, const std::vector<Row>& rows, Range range, Json record) {
  std::vector<LabelledRow> labelled;
  for (const Row& row : rows) {
    if (row.grid != path.filename()) continue;
    labelled.push_back({label_of(row.solver), to_pixels(row.samples, range)});
    record["rows"].push_back(solver_settings(row.solver));
  }
  write_file(path, encode_png(make_labelled_grid(labelled), dump_json(record)));
}

Json table_of(const std::vector<Row>& rows) {
  Json table;
  for (const Row& row : rows) {
    table.push_back({{"sampler", row.solver.method},
                     {"steps", row.solver.timesteps.size()},
                     {"eta", row.solver.options.eta},
                     {"calls", row.solver.plan.size()},
                     {"images", row.samples.size(0)},
                     {"seconds", row.seconds},
                     {"speedup", rows[0].seconds / row.seconds},
                     {"grid", row.grid}});
  }
  return table;
}

std::string csv_of(const Json& table) {
  std::string csv = fmt::format("{},grid\n", kTimingHeader);
  for (const Json& row : table) {
    csv += fmt::format("{},{},{},{},{},{:.6f},{:.2f},{}\n", row["sampler"].get<std::string>(), row["steps"].get<int>(),
                       row["eta"].get<double>(), row["calls"].get<int>(), row["images"].get<int>(),
                       row["seconds"].get<double>(), row["speedup"].get<double>(), row["grid"].get<std::string>());
  }
  return csv;
}

}  // namespace

Json compare(const CompareOptions& options, const Reporter& reporter) {
  check_outputs(options);
  const Job job = prepare_job(options.job, reporter, [&](const Model& model) {
    choose_rows(options, model.training, {.learns_variance = true});
  });
  const Sampler& sampler = job.sampler;
  if (!sampler.makes_pictures()) {
    throw UsageError("samples of shape {} are not pictures, so there is no grid to draw; give a --decoder",
                     fmt::join(sampler.output_shape(), "x"));
  }
  std::vector<Row> rows = choose_rows(options, sampler.training(), sampler.traits());
  check_grid_size(job.images.count * std::ssize(rows), sampler.output_shape());

  // LibTorch profiles a module's first two calls and optimises on the third.
  constexpr int kWarmUpSteps = 3;
  const Solver warm_up =
      make_solver(sampler.training(), {.steps = std::min(kWarmUpSteps, sampler.training().train_steps)});
  sampler.sample(warm_up.plan, job.images, reporter.stage("warming up"));
  for (Row& row : rows) {
    const Progress progress = reporter.stage(fmt::format("{}", fmt::join(label_of(row.solver), ", ")));
    const Stopwatch stopwatch;
    row.samples = sampler.sample(row.solver.plan, job.images, progress);
    row.seconds = stopwatch.seconds();
  }

  const Json record = make_record(options.job, job);
  const Json table = table_of(rows);
  const std::vector<fs::path> files{options.folder / "samplers.png", options.folder / "eta.png",
                                    options.folder / "timing.csv"};
  write_grid(files[0], rows, sampler.training().range, record);
  write_grid(files[1], rows, sampler.training().range, record);
  write_file(files[2], csv_of(table));
  Json summary = record["made_by"];
  summary.update({{"rows", table}, {"files", files}});
  return summary;
}

}  // namespace ddim
