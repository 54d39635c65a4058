#include "commands/eval.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

void print_distance(const Json& summary) {
  if (!summary.contains("frechet_distance")) return;
  fmt::print("Frechet distance {:.4f}, in the {} features of {}\n", summary["frechet_distance"].get<double>(),
             summary["dimensions"].get<int64_t>(), summary["features"].get<std::string>());
}

}  // namespace

void add_eval(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("eval", "Measure the Frechet distance between samples and real data");
  command.footer("Example: ddim sample --count 2000 --out samples.npz && ddim eval samples.npz");
  const auto options = std::make_shared<EvalOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  command.add_option("samples", options->samples, "A folder of pictures, an .npz, an .npy, an IDX file or statistics")
      ->required();
  add_quality_flags(command, options->quality);
  Flags(command, "Quality")
      .range("--range", options->quality.range, "Of an array of floats that ddim did not write [-1,1]");
  add_output_flags(command, options->statistics, *console, "Save the samples' statistics to NAME.npz, for --reference",
                   "--save-statistics");
  add_engine_flags(command, options->engine);

  command.callback([=] { conclude(*console, eval(*options, make_reporter(*console)), print_distance); });
}

}  // namespace ddim::cli
