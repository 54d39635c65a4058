#include "commands/info.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "models/training_json.h"
#include "outputs/record.h"

namespace ddim::cli {
namespace {

void print_line(std::string_view label, std::string_view text) { fmt::print("{:<16} {}\n", label, text); }

std::string describe_schedule(const Training& training) {
  std::string text = fmt::format("T = {}, {} betas", training.train_steps,
                                 training.betas.empty() ? name_of(training.curve) : "explicit");
  if (training.uses_beta_ends()) text += fmt::format(" from {} to {}", training.beta_start, training.beta_end);
  return training.zero_terminal_snr ? text + ", zero terminal SNR" : text;
}

std::string describe_clamp(const Training& training) {
  if (training.clip == false) return "not clamped";
  if (training.threshold) return fmt::format("thresholded at quantile {}", training.threshold->quantile);
  const Range range = training.clip_range.value_or(training.range);
  return fmt::format("clamped to {},{}", range.low, range.high);
}

void print_model(const Json& summary) {
  const Training training = training_from_json(summary["training"]);
  print_line("model", fmt::format("{} (hash {})", summary["model"]["name"].get<std::string>(),
                                  summary["model"]["hash"].get<std::string>()));
  print_line("samples",
             fmt::format("{}{}, range {},{}, {}", fmt::join(training.shape, "x"), training.latent ? " latents" : "",
                         training.range.low, training.range.high, describe_clamp(training)));
  print_line("schedule", describe_schedule(training));
  print_line("predicts",
             fmt::format("{}{}, from t as {}", name_of(training.prediction),
                         summary["learns_variance"] ? " and a variance" : "", name_of(training.timestep_input)));
  if (training.classes > 0) {
    print_line("classes", fmt::format("{}{}{}", training.classes, training.class_names.empty() ? "" : ": ",
                                      fmt::join(training.class_names, ", ")));
  }
  if (training.null_class) print_line("null class", std::to_string(*training.null_class));
  if (summary["engine"] != EngineKind::kNative) {
    print_line("engine", "LibTorch; none of it runs tuned");
  } else {
    print_line("engine", fmt::format("{:.2f}% of {:.3g} GFLOP a call runs tuned, with {}",
                                     100 * summary["tuned_share"].get<double>(), 1e-9 * summary["flops"].get<double>(),
                                     summary["instruction_set"].get<std::string>()));
  }
  for (const Json& layer : summary["untuned"])
    print_line("not tuned", fmt::format("{} x {}", layer["count"].get<int>(), layer["name"].get<std::string>()));
  for (const Json& flags : summary["diffusers_flags"]) print_line("as diffusers", flags.get<std::string>());
}

// Escaped, since the file may come from anywhere.
void print_fields(const Json& object) {
  for (const auto& item : object.items()) {
    if (item.key() == "settings" || item.key() == "made_by") {
      print_fields(item.value());
    } else {
      print_line(trimmed(dump_json(item.key()), "\""), trimmed(dump_json(item.value()), "\""));
    }
  }
}

}  // namespace

void add_info(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("info", "Say what a model is and how much of it runs tuned, or how an output was made");
  command.footer("Example: ddim info fashion");
  const auto options = std::make_shared<JobOptions>();
  const auto console = std::make_shared<ConsoleOptions>();
  command.add_option("subject", options->model, "A model, or a picture or array that ddim wrote")
      ->type_name("MODEL-or-FILE");
  add_decoder_flag(command, *options);
  add_model_flags(command, *options);
  command.get_option("subject")->excludes("--model");
  add_input_flags(command, options->images);
  add_console_flags(command, *console);

  command.callback([=] {
    const Json summary = info(*options, make_reporter(*console));
    if (console->json) return fmt::print("{}\n", dump_json(summary));
    is_output(options->model) ? print_fields(summary) : print_model(summary);
  });
}

}  // namespace ddim::cli
