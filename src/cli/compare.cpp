#include "tasks/compare.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

void print_table(const Json& rows) {
  fmt::print("{:<10}{:>6}{:>6}{:>7}{:>8}{:>10}{:>9}  {}\n", "sampler", "steps", "eta", "calls", "images", "seconds",
             "speedup", "grid");
  for (const Json& row : rows) {
    fmt::print("{:<10}{:>6}{:>6}{:>7}{:>8}{:>10.3f}{:>8.1f}x  {}\n", row["sampler"].get<std::string>(),
               row["steps"].get<int>(), row["eta"].get<double>(), row["calls"].get<int>(), row["images"].get<int>(),
               row["seconds"].get<double>(), row["speedup"].get<double>(), row["grid"].get<std::string>());
  }
}

}  // namespace

void add_compare(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("compare", "Show and time samplers side by side, from the same noise");
  command.footer("Example: ddim compare --steps 50,10,5 --count 8");
  const auto options = std::make_shared<CompareOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  const Flags rows(command, "Rows");
  rows.choice<Method>("--sampler", options->methods, "The methods in samplers.png [ddim]");
  rows.number<int>("--steps", options->steps, "Their step counts [100,50,20,10]");
  rows.toggle("--reference,!--no-reference", options->reference, "Start with DDPM over all T steps [yes]");
  rows.number<double>("--eta", options->etas, "The etas in eta.png [0,0.5,1]", 0, 1);
  rows.number<int>("--eta-steps", options->eta_steps, "Their step count [50]");
  add_step_flags(command, options->shared);
  add_image_flags(command, options->job.images);
  const Flags output(command, "Output");
  output.path("--out", options->folder, "DIR", "Where the files go [outputs/]");
  output.toggle("--overwrite", options->overwrite, "Replace files that ddim did not write");
  add_console_flags(command, *console);
  add_model_flags(command, options->job);
  add_engine_flags(command, options->job.engine);

  command.callback([=] {
    const Json summary = compare(*options, make_reporter(*console));
    if (console->json) {
      fmt::print("{}\n", dump_json(summary));
      return;
    }
    print_table(summary["rows"]);
    if (!console->quiet)
      say(fmt::format("wrote {}", fmt::join(summary["files"].get<std::vector<std::string>>(), ", ")));
  });
}

}  // namespace ddim::cli
