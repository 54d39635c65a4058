#include "cli/commands.h"
#include "cli/results.h"
#include "cli/sample_flags.h"

namespace ddim::cli {

namespace {

void print_profile(const Json& summary) {
  if (!summary.contains("profile")) return;
  const Json& layers = summary["profile"];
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
  command.callback([flags = std::make_shared<SampleFlags>(command)] {
    flags->complete();
    const SampleOptions& options = flags->options;
    check_standard_output(options.output, flags->console);
    if (options.output.path == kStandardOutput && options.job.engine.profile)
      throw UsageError("--out - needs standard output to itself; drop --profile");
    JobCache cache;
    const Json summary = sample(options, make_reporter(flags->console), cache);
    if (summary["files"].empty() && !flags->console.quiet) say("this shard has no images to make");
    conclude(flags->console, summary, print_profile);
  });
}

}  // namespace ddim::cli
