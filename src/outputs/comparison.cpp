#include "outputs/comparison.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "io/picture.h"
#include "io/png.h"
#include "outputs/page.h"
#include "outputs/record.h"

namespace ddim {

std::vector<std::string> label_of(const Solver& solver) {
  constexpr std::array kTitles{"DDIM", "DDPM", "DPM++", "UniPC"};
  static_assert(kTitles.size() == names(Method{}).size());
  std::string name = solver.plan_hash.empty() ? kTitles[static_cast<size_t>(solver.method)] : "Fitted plan";
  if (solver.plan_hash.empty() && (solver.method == Method::kDdim || solver.method == Method::kDpmSolver)) {
    name += fmt::format(", eta {}", solver.options.eta);
  }
  return {name, counted(std::ssize(solver.timesteps), "step")};
}

Json table_of(const Comparison& comparison) {
  Json table;
  for (const ComparedRow& row : comparison.rows) {
    table.push_back({{"sampler", row.solver.name()},
                     {"steps", row.solver.timesteps.size()},
                     {"eta", row.solver.options.eta},
                     {"calls", row.solver.plan.size()},
                     {"images", row.samples.size(0)},
                     {"seconds", row.seconds},
                     {"speedup", comparison.rows[0].seconds / row.seconds},
                     {"rmse", row.rmse ? Json(*row.rmse) : Json()},
                     {"frechet_distance", row.frechet_distance ? Json(*row.frechet_distance) : Json()},
                     {"grid", row.grid}});
  }
  return table;
}

std::string cell_text(const Json& row, std::string_view column) {
  const Json& cell = row[column];
  if (cell.is_number_float()) return fmt::format("{:.5g}", cell.get<double>());
  return cell.is_null() ? "" : cell.is_string() ? cell.get<std::string>() : cell.dump();
}

std::string csv_of(const Comparison& comparison) {
  std::string csv = fmt::format("{}\n", fmt::join(kCompareColumns, ","));
  for (const Json& row : table_of(comparison)) {
    for (const char* column : kCompareColumns) csv += cell_text(row, column) + ",";
    csv.back() = '\n';
  }
  return csv;
}

std::array<std::string, kCompareGrids.size()> grids_of(const Comparison& comparison) {
  std::array<std::string, kCompareGrids.size()> grids;
  for (size_t i = 0; i < grids.size(); ++i) {
    Json record = comparison.record;
    std::vector<LabelledRow> labelled;
    for (const ComparedRow& row : comparison.rows) {
      if (row.grid != kCompareGrids[i]) continue;
      labelled.push_back({label_of(row.solver), to_pixels(row.samples, comparison.range)});
      record["rows"].push_back(solver_settings(row.solver));
    }
    grids[i] = encode_png(make_labelled_grid(labelled), dump_json(record));
  }
  return grids;
}

Json report_of(const Comparison& comparison, const std::array<std::string, kCompareGrids.size()>& grids) {
  Json report{{"rows", table_of(comparison)},
              {"settings", comparison.record["settings"]},
              {"made_by", comparison.record["made_by"]},
              {"model", comparison.model_title},
              {"threads", comparison.threads}};
  for (size_t i = 0; i < comparison.rows.size(); ++i) {
    const Solver& solver = comparison.rows[i].solver;
    report["rows"][i].update({{"method", label_of(solver)[0]}, {"plan", solver.plan_name}});
  }
  for (size_t i = 0; i < grids.size(); ++i) report["grids"][kCompareGrids[i]] = png_url(grids[i]);
  return report;
}

}  // namespace ddim
