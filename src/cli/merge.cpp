#include "outputs/merge.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {

void add_merge(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("merge", "Join the arrays that shards wrote");
  command.footer("Example: ddim merge samples.*-of-8.npz --out samples.npz");
  const auto parts = std::make_shared<std::vector<std::filesystem::path>>();
  const auto output = std::make_shared<OutputOptions>(OutputOptions{.path = {}});
  const auto console = std::make_shared<ConsoleOptions>();
  command.add_option("parts", *parts, "The shards' arrays, in any order")->required();
  add_output_flags(command, *output, *console, "NAME.npy or NAME.npz, as the parts are")->required();

  command.callback([=] {
    const Merged merged = merge(*parts, *output, make_reporter(*console));
    conclude(*console, {{"first", merged.first}, {"count", merged.count}, {"files", {output->path}}});
  });
}

}  // namespace ddim::cli
