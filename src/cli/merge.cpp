#include "tasks/merge.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {

void add_merge(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("merge", "Join the arrays that shards wrote");
  command.footer("Example: ddim merge samples.*-of-8.npz --out samples.npz");
  const auto parts = std::make_shared<std::vector<std::filesystem::path>>();
  const auto output = std::make_shared<OutputOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  command.add_option("parts", *parts, "The shards' arrays, in any order")->required();
  const Flags flags(command, "Output");
  flags.path("--out", output->path, "PATH", "NAME.npy or NAME.npz, as the parts are")->required();
  flags.toggle("--overwrite", output->overwrite, "Replace what is there");
  add_console_flags(command, *console);

  command.callback([=] {
    const Json summary = merge(*parts, *output, make_reporter(*console));
    if (console->json) return fmt::print("{}\n", dump_json(summary));
    if (!console->quiet)
      say(fmt::format("wrote {} images to {}", summary["count"].get<int64_t>(), output->path.string()));
  });
}

}  // namespace ddim::cli
