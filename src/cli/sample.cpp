#include "tasks/sample.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {

namespace {

void print_profile(const Json& layers) {
  double total = 0;
  for (const Json& layer : layers) total += layer["seconds"].get<double>();
  fmt::print("{:>9} {:>6} {:>8} {:>6}  layer (one core's time for an image and call)\n", "ms", "share", "GFLOP/s",
             "count");
  for (const Json& layer : layers) {
    const auto seconds = layer["seconds"].get<double>();
    fmt::print("{:9.3f} {:5.1f}% {:8.1f} {:6}  {}\n", 1e3 * seconds, 100 * seconds / total,
               1e-9 * layer["flops"].get<double>() / seconds, layer["count"].get<int>(),
               layer["name"].get<std::string>());
  }
  fmt::print("{:9.3f}  in all\n", 1e3 * total);
}

}  // namespace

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

  Flags(command, "Engine")
      .toggle("--profile", options->job.engine.profile, "Print the time spent in each kind of layer");

  command.callback([=] {
    const Json summary = sample(*options, make_reporter(*console));
    if (options->job.engine.profile && !console->json) print_profile(summary["profile"]);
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
