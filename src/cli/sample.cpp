#include "cli/commands.h"
#include "cli/results.h"
#include "cli/sample_flags.h"

namespace ddim::cli {

namespace {

void print_profile(const std::vector<LayerKind>& layers) {
  double total = 0;
  for (const LayerKind& layer : layers) total += layer.seconds;
  fmt::print("{:>9} {:>6} {:>8} {:>6}  layer (one core's time for an image and call)\n", "ms", "share", "GFLOP/s",
             "count");
  for (const LayerKind& layer : layers) {
    fmt::print("{:9.3f} {:5.1f}% {:8.1f} {:6}  {}\n", 1e3 * layer.seconds, 100 * layer.seconds / total,
               1e-9 * layer.flops / layer.seconds, layer.count, layer.name);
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
    const SampleResult result = sample(options, make_reporter(flags->console), cache);
    if (result.production.files.empty() && !flags->console.quiet) say("this shard has no images to make");
    conclude(flags->console, summary_of(result), [&] {
      if (result.profile) print_profile(*result.profile);
    });
  });
}

}  // namespace ddim::cli
