#include <unistd.h>

#include "cli/commands.h"
#include "cli/sample_flags.h"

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

void report(const Json& summary) {
  if (summary["files"].empty()) return say("this shard has no images to make");
  const auto made = summary["made"].get<int64_t>();
  const int64_t kept = summary["count"].get<int64_t>() - made;
  say(fmt::format("wrote {} image{} to {} in {:.2f} s{}", made, made == 1 ? "" : "s",
                  summary["files"][0].get<std::string>(), summary["seconds"].get<double>(),
                  kept > 0 ? fmt::format("; {} already there", kept) : ""));
}

}  // namespace

void add_sample(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("sample", "Make images");
  command.footer("Example: ddim sample --steps 50 --eta 0 --count 64 --out digits.png");
  command.callback([flags = std::make_shared<SampleFlags>(command)] {
    flags->complete();
    const SampleOptions& options = flags->options;
    if (options.output.path == kStandardOutput &&
        (flags->console.json || options.job.engine.profile || isatty(STDOUT_FILENO) != 0)) {
      throw UsageError(
          "--out - needs standard output to itself, as a pipe or a file; redirect it, without --json or --profile");
    }
    JobCache cache;
    const Json summary = sample(options, make_reporter(flags->console), cache);
    if (flags->console.json) return fmt::print("{}\n", dump_json(summary));
    if (summary.contains("profile")) print_profile(summary["profile"]);
    if (!flags->console.quiet) report(summary);
  });
}

}  // namespace ddim::cli
