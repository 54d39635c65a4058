#include "commands/compare.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

void print_rows(const Json& rows) {
  std::vector<std::vector<std::string>> columns;
  for (const char* column : kCompareColumns) {
    std::vector<std::string> cells{column};
    for (const Json& row : rows) cells.push_back(cell_text(row, column));
    if (std::ranges::count(cells, "") < std::ssize(rows)) columns.push_back(cells);
  }
  print_table(columns);
}

// NAME or NAME:ETA.
std::pair<Method, std::optional<double>> parse_method(const std::string& word) {
  const size_t colon = word.find(':');
  const auto method = parse_choice<Method>("--sampler", word.substr(0, colon));
  if (colon == std::string::npos) return {method, {}};
  return {method, parse_value("the eta in --sampler", word.substr(colon + 1), 0.0, 1.0)};
}

}  // namespace

void add_compare(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("compare", "Show and time samplers side by side, from the same noise");
  command.footer("Example: ddim compare --steps 50,10,5 --count 8");
  const auto options = std::make_shared<CompareOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  const Flags rows(command, "Rows");
  rows.text("--sampler", "NAME[:ETA],...", "The methods in samplers.png, such as ddim,unipc,dpm++:1 [ddim]",
            [=](const std::string& list) {
              options->methods.clear();
              for (const std::string& word : split_list(list)) options->methods.push_back(parse_method(word));
            });
  command.add_option("--plan", options->plans, "A fitted plan as a further row; repeat for more")
      ->type_name("PLAN")
      ->allow_extra_args(false)
      ->group("Rows");
  rows.number<int>("--steps", options->steps, "Their step counts [100,50,20,10]");
  rows.toggle("--full-ddpm,!--no-full-ddpm", options->full_ddpm, "Start with DDPM over all T steps [yes]");
  rows.number<double>("--eta", options->etas, "The etas in eta.png [0,0.5,1]", 0, 1);
  rows.number<int>("--eta-steps", options->eta_steps, "Their step count [50]");
  add_step_flags(command, options->shared);
  Flags(command, "Quality")
      .number<int64_t>("--quality", options->quality_count, "Add the Frechet distance of this many samples to each row",
                       2, kMaxCount);
  add_quality_flags(command, options->quality);
  for (const char* flag : {"--features", "--reference"}) command.get_option(flag)->needs("--quality");
  add_image_flags(command, options->job.images);
  add_output_flags(command, options->output, *console, "The folder for the grids, the table and the report");
  add_decoder_flag(command, options->job);
  add_model_flags(command, options->job);
  add_engine_flags(command, options->job.engine);

  command.callback([=] {
    const CompareResult result = compare(*options, make_reporter(*console));
    Json summary = result.comparison.record["made_by"];
    summary.update({{"rows", table_of(result.comparison)}, {"files", result.files}});
    conclude(*console, summary, [&] { print_rows(table_of(result.comparison)); });
  });
}

}  // namespace ddim::cli
