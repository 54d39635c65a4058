#include "tasks/tune.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {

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
  const Flags output(command, "Output");
  output.path("--out", options->path, "PLAN.json", "Where the plan goes [outputs/plan.json]");
  output.toggle("--overwrite", options->overwrite, "Replace what is there");
  add_console_flags(command, *console);
  add_model_flags(command, options->job);
  add_engine_flags(command, options->job.engine);

  command.callback([=] {
    const Json summary = tune(*options, make_reporter(*console));
    if (console->json) return fmt::print("{}\n", dump_json(summary));
    fmt::print("timesteps {}\n", fmt::join(summary["timesteps"].get<std::vector<int>>(), ", "));
    fmt::print("RMSE from the converged image at {} calls, on {} noises that were not fitted:\n", options->steps,
               summary["checked_on"].get<int64_t>());
    for (const char* name : {"plan", "unipc", "ddim"})
      fmt::print("  {:<6}{:.4f}\n", name, summary["rmse"][name].get<double>());
    if (!console->quiet)
      say(fmt::format("wrote {} in {:.0f} s", options->path.string(), summary["seconds"].get<double>()));
  });
}

}  // namespace ddim::cli
