#include "commands/teaching/explain.h"

#include "cli/commands.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

// Rounding must not leave a minus sign before zero.
std::string fixed(double value, int decimals) {
  return fmt::format("{:.{}f}", std::abs(value) < 0.5 * std::pow(10, -decimals) ? 0 : value, decimals);
}

void print_steps(const Json& summary) {
  std::vector<std::vector<std::string>> columns;
  for (const auto& [key, title] : kScalarColumns) {
    std::vector<std::string>& cells = columns.emplace_back(1, title);
    for (const Json& step : summary["steps"]) {
      const Json& cell = step[key];
      cells.push_back(cell.is_null() ? "-" : fixed(cell.get<double>(), cell.is_number_float() ? 4 : 0));
    }
  }
  print_table(columns);
  fmt::print("x ends at {}, with an error of {}\n", fixed(summary["end"], 3), fixed(summary["error"], 3));
}

}  // namespace

void add_explain(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("explain", "Show DDIM step by step on one number, or on a page to play with");
  command.footer("Example: ddim explain --eta 1 --out explain.html");
  const auto options = std::make_shared<ExplainOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  constexpr double kLargest = 1e9;
  ScalarExample& example = options->example;
  const Flags scalar(command, "The example, without --model");
  scalar.number<double>("--alpha-bar", example.alpha_bars, "From t = 0 [1,0.8,0.6,0.4,0.2]", 0, 1);
  scalar.number<double>("--x0", example.x0, "The clean value [5]", -kLargest, kLargest);
  scalar.number<double>("--eps", example.eps, "The noise, which the network always answers [1]", -kLargest, kLargest);
  scalar.number<double>("--draws", example.draws, "Each step's z [0.5,-0.5,0.5,0.3]", -kLargest, kLargest);
  const Flags sampling(command, "Sampling");
  sampling.number<uint32_t>("--seed", example.seed, "Of the draws, or of a model's noise")->excludes("--draws");
  add_path_flags(command, options->solver);
  command.get_option("--variance")->description("posterior, beta, learned or full [full; posterior with --model]");
  Flags(command, "Images")
      .number<int64_t>("--count", options->job.images.count, "How many a page shows [up to 4]", 1, 16);
  add_input_flags(command, options->job.images);
  add_output_flags(command, options->output, *console, "Write the page to NAME.html");
  add_decoder_flag(command, options->job);
  add_model_flags(command, options->job);
  command.get_option("--model")->description("Show this model's images on the page");
  add_engine_flags(command, options->job.engine);

  command.get_option("--model")->excludes("--alpha-bar", "--x0", "--eps", "--draws");
  command.get_option("--alpha-bar")->excludes("--schedule", "--train-steps", "--beta-start", "--beta-end");
  for (const char* flag : {"--count", "--class", "--guidance", "--condition", "--negative-condition", "--decoder",
                           "--clip", "--device", "--engine", "--precision", "--batch"})
    command.get_option(flag)->needs("--model");
  // The example has a schedule, and nothing else of a model.
  for_each_override([&](const char* name, auto, auto target, const char*, Range) {
    if (!std::is_invocable_v<decltype(target), Noising>) command.get_option(flag_for(name))->needs("--model");
  });
  command.callback([=] {
    const Explanation result = explain(*options, make_reporter(*console));
    Json summary = result.scalar ? to_json(*result.scalar)
                                 : Json{{"count", result.count}, {"calls", result.calls}, {"seconds", result.seconds}};
    summary["files"] = result.files;
    conclude(*console, summary, [&] {
      if (result.scalar) print_steps(summary);
    });
  });
}

}  // namespace ddim::cli
