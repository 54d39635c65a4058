#include "commands/eval.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

Json summary_of(const Evaluation& result) {
  Json summary{{"features", result.features},
               {"dimensions", result.dimensions},
               {"count", result.count},
               {"files", result.files}};
  if (result.frechet_distance)
    summary.update({{"frechet_distance", *result.frechet_distance}, {"reference_count", result.reference_count}});
  return summary;
}

void print_distance(const Evaluation& result) {
  if (!result.frechet_distance) return;
  fmt::print("Frechet distance {:.4f}, in the {} features of {}\n", *result.frechet_distance, result.dimensions,
             result.features);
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

  command.callback([=] {
    const Evaluation result = eval(*options, make_reporter(*console));
    conclude(*console, summary_of(result), [&] { print_distance(result); });
  });
}

}  // namespace ddim::cli
