#include <numeric>

#include "cli/commands.h"
#include "cli/invert_flags.h"

namespace ddim::cli {
namespace {

double mean_of(const std::vector<double>& errors) {
  return std::reduce(errors.begin(), errors.end()) / static_cast<double>(errors.size());
}

void print_error(const std::vector<double>& errors) {
  const auto worst = std::ranges::max_element(errors);
  fmt::print("mean squared error {:.2e} on a scale from 0 to 1", mean_of(errors));
  if (errors.size() > 1) fmt::print("; the worst is image {}, with {:.2e}", worst - errors.begin(), *worst);
  fmt::print("\n");
}

}  // namespace

void add_reconstruct(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("reconstruct", "Invert pictures, sample back, and print the error");
  command.footer("Example: ddim reconstruct digit.png --steps 50 --out again.png");
  const auto options = std::make_shared<InvertOptions>(InvertOptions{.output = {"outputs/reconstructed.png"}});
  const auto console = std::make_shared<ConsoleOptions>();
  add_original_arguments(command, *options, "Take only the first N [all]");
  add_invert_flags(command, *options, *console, kImageForms);
  command.callback([=] {
    if (options->output.path == kStandardOutput)
      throw UsageError("standard output carries the error; give --out a path");
    const Reconstruction result = reconstruct(*options, make_reporter(*console));
    Json summary = summary_of(result.production);
    summary.update({{"errors", result.errors}, {"mean_squared_error", mean_of(result.errors)}});
    conclude(*console, summary, [&] { print_error(result.errors); });
  });
}

}  // namespace ddim::cli
