#include "commands/editing/interpolate.h"

#include "cli/commands.h"
#include "cli/invert_flags.h"

namespace ddim::cli {
namespace {

std::variant<SeedImage, std::filesystem::path> parse_end(const std::string& word) {
  constexpr uint32_t kMax = std::numeric_limits<uint32_t>::max();
  if (word.find_first_not_of("0123456789:") != std::string::npos) return word;
  const size_t colon = word.find(':');
  return SeedImage{parse_value("a seed", word.substr(0, colon), 0U, kMax),
                   colon == std::string::npos ? 0 : parse_value("an index", word.substr(colon + 1), 0U, kMax)};
}

}  // namespace

void add_interpolate(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("interpolate", "Walk on the sphere between two seeds or pictures");
  command.footer("Example: ddim interpolate 1 2 --frames 30 --out walk.gif");
  const auto options = std::make_shared<InterpolateOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  for (int side = 0; side < 2; ++side) {
    command
        .add_option_function<std::string>(
            side == 0 ? "from" : "to", [=](const std::string& word) { options->ends[side] = parse_end(word); },
            "A seed, SEED:INDEX for another of its images, or a picture")
        ->required();
  }
  Flags(command, "Images").number<int64_t>("--frames", options->frames, "How many, with both ends [9]", 2, kMaxCount);
  add_invert_flags(command, options->common, *console, kImageForms);
  add_decoder_flag(command, options->common.job);
  command.callback([=] {
    check_standard_output(options->common.output, *console);
    const Interpolation result = interpolate(*options, make_reporter(*console));
    Json summary = summary_of(result.production);
    summary["inversion_calls"] = result.inversion_calls;
    conclude(*console, summary);
  });
}

}  // namespace ddim::cli
