#include "commands/editing/edit.h"

#include "cli/commands.h"
#include "cli/invert_flags.h"

namespace ddim::cli {

void add_edit(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("edit", "Vary pictures, repaint a part of them, or change their class");
  command.footer("Example: ddim edit digit.png --mask lower-half.png --count 9 --out filled.png");
  const auto options = std::make_shared<EditOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  const Flags flags(command, "Editing");
  flags.number<double>("--strength", options->strength,
                       "The share of the steps to take [0.6; 1 with a mask or a source class]", 0, 1);
  flags.path("--mask", options->mask, "M.png", "Repaint only where this picture is white, or was erased or painted");
  flags.text("--source-class", "J,...", "What the picture shows; it becomes --class",
             [=](const std::string& list) { options->source_classes = split_list(list); });
  add_original_arguments(command, options->common, "How many results, from the pictures in turn [one of each]");
  Flags(command, "Images").number<uint32_t>("--seed", options->common.job.images.seed, "The seed [0]");
  add_invert_flags(command, options->common, *console, kImageForms);
  command.get_option("--guidance")->description("The weight of classifier-free guidance [1; 3 with a source class]");
  command.get_option("--refine")->description("Further calls at each step [9 with a mask; 0 with a source class]");
  command.callback([=] {
    check_standard_output(options->common.output, *console);
    conclude(*console, summary_of(edit(*options, make_reporter(*console))));
  });
}

}  // namespace ddim::cli
