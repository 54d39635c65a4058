#include "tasks/sample.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {

void add_sample(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("sample", "Make images");
  command.footer("Example: ddim sample --steps 50 --eta 0 --count 64 --out digits.png");
  const auto options = std::make_shared<SampleOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  add_solver_flags(command, options->solver);
  add_image_flags(command, options->job.images);
  const Flags output(command, "Output");
  output.path("--out", options->output.path, "PATH", "NAME.png, DIR/ or NAME.npy [outputs/samples.png]");
  output.toggle("--overwrite", options->output.overwrite, "Replace what is there");
  add_console_flags(command, *console);
  add_model_flags(command, options->job);
  add_engine_flags(command, options->job.engine);

  command.callback([=] {
    const Json summary = sample(*options, make_reporter(*console));
    if (console->json) {
      fmt::print("{}\n", dump_json(summary));
    } else if (!console->quiet) {
      const auto made = summary["made"].get<int64_t>();
      const int64_t kept = summary["count"].get<int64_t>() - made;
      say(fmt::format("wrote {} image{} to {} in {:.2f} s{}", made, made == 1 ? "" : "s",
                      summary["files"][0].get<std::string>(), summary["seconds"].get<double>(),
                      kept > 0 ? fmt::format("; {} already there", kept) : ""));
    }
  });
}

}  // namespace ddim::cli
