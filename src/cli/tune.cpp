#include "commands/tune.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

void print_errors(const TuneResult& result) {
  fmt::print("timesteps {}, fitted in {:.0f} s\n", fmt::join(result.timesteps, ", "), result.seconds);
  fmt::print("RMSE from the converged image at {} calls, on {} noises that were not fitted:\n", result.timesteps.size(),
             result.checked_on);
  for (const auto& [name, error] : result.errors) fmt::print("  {:<6}{:.4f}\n", name, error);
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

  command.callback([=] {
    const TuneResult result = tune(*options, make_reporter(*console));
    Json summary{{"timesteps", result.timesteps},
                 {"fitted_on", result.fitted_on},
                 {"checked_on", result.checked_on},
                 {"seconds", result.seconds},
                 {"files", {options->output.path}}};
    for (const auto& [name, error] : result.errors) summary["rmse"][name] = error;
    conclude(*console, summary, [&] { print_errors(result); });
  });
}

}  // namespace ddim::cli
