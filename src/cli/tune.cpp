#include "commands/tune.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

void print_errors(const Json& summary) {
  fmt::print("timesteps {}, fitted in {:.0f} s\n", fmt::join(summary["timesteps"].get<std::vector<int>>(), ", "),
             summary["seconds"].get<double>());
  fmt::print("RMSE from the converged image at {} calls, on {} noises that were not fitted:\n",
             summary["timesteps"].size(), summary["checked_on"].get<int64_t>());
  for (const char* name : {"plan", "unipc", "ddim"})
    fmt::print("  {:<6}{:.4f}\n", name, summary["rmse"][name].get<double>());
}

}  // namespace

void add_tune(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("tune", "Fit a plan of few calls to a model, for --plan");
  command.footer("Example: ddim tune --steps 6 --out plan.json && ddim sample --plan plan.json");
  const auto options = std::make_shared<TuneOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  const Flags flags(command, "Fitting");
  flags.number<int>("--steps", options->steps, "Network calls per image [6]", 1, kMaxFittedSteps);
  flags.choice<Clip>("--clip", options->clip, "Whether x0 is clamped [as in sample]");
  flags.number<int64_t>("--count", options->job.images.count,
                        "Noises, of which a third only judge the fit [by sample size]", 3, kMaxCount);
  flags.number<uint32_t>("--seed", options->job.images.seed, "Their seed [2^31]");
  add_input_flags(command, options->job.images);
  add_output_flags(command, options->output, *console, "Where the plan goes");
  add_model_flags(command, options->job);
  add_engine_flags(command, options->job.engine);

  command.callback([=] { conclude(*console, tune(*options, make_reporter(*console)), print_errors); });
}

}  // namespace ddim::cli
