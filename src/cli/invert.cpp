#include "cli/commands.h"
#include "cli/invert_flags.h"

namespace ddim::cli {

void add_invert(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("invert", "Find the noise that gives each picture");
  command.footer("Example: ddim invert digit.png --out z.npy && ddim sample --noise z.npy");
  const auto options = std::make_shared<InvertOptions>(InvertOptions{.output = {"outputs/latents.npy"}});
  const auto console = std::make_shared<ConsoleOptions>();
  add_original_arguments(command, *options, "Take only the first N [all]");
  add_invert_flags(command, *options, *console, "NAME.npy");
  command.callback([=] { conclude(*console, summary_of(invert(*options, make_reporter(*console)))); });
}

}  // namespace ddim::cli
