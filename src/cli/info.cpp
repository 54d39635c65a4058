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

std::string flags_of(const SolverOptions& solver) {
  std::string flags = fmt::format("--sampler {}", name_of(solver.method));
  if (solver.steps) flags += fmt::format(" --steps {} --spacing {}", *solver.steps, name_of(solver.spacing));
  if (!solver.timesteps.empty()) flags += fmt::format(" --timesteps {}", fmt::join(solver.timesteps, ","));
  if (solver.clip) flags += fmt::format(" --clip {}", name_of(*solver.clip));
  if (solver.variance) flags += fmt::format(" --variance {}", name_of(*solver.variance));
  if (solver.final_alpha_bar != 1) flags += fmt::format(" --final-alpha-bar {}", solver.final_alpha_bar);
  return flags;
}

struct Work {
  explicit Work(const std::vector<LayerKind>& layers) {
    for (const LayerKind& layer : layers) {
      flops += layer.flops;
      if (layer.native) native_flops += layer.flops;
      if (!layer.native && layer.flops > 0) in_aten.push_back(layer);
    }
  }
  double native_share() const { return flops > 0 ? native_flops / flops : 0; }

  double flops = 0;
  double native_flops = 0;
  std::vector<LayerKind> in_aten;
};

Json summary_of(const ModelInfo& model) {
  const Work work(model.layers);
  Json summary{{"model", model.identity},
               {"training", to_json(model.training)},
               {"learns_variance", model.learns_variance},
               {"diffusers_flags", Json::array()},
               {"load_seconds", model.load_seconds},
               {"engine", model.engine},
               {"device", model.hardware.name},
               {"instruction_set", model.hardware.instruction_set},
               {"flops", work.flops},
               {"tuned_share", work.native_share()},
               {"untuned", Json::array()}};
  for (const SolverOptions& solver : model.like_diffusers) summary["diffusers_flags"].push_back(flags_of(solver));
  for (const LayerKind& layer : work.in_aten)
    summary["untuned"].push_back({{"name", layer.name}, {"count", layer.count}, {"flops", layer.flops}});
  return summary;
}

void print_model(const ModelInfo& model) {
  const Training& training = model.training;
  print_line("model", fmt::format("{} (hash {})", model.identity.name, model.identity.hash));
  print_line("samples",
             fmt::format("{}{}, range {},{}, {}", fmt::join(training.shape, "x"), training.latent ? " latents" : "",
                         training.range.low, training.range.high, describe_clamp(training)));
  print_line("schedule", describe_schedule(training));
  print_line("predicts", fmt::format("{}{}, from t as {}", name_of(training.prediction),
                                     model.learns_variance ? " and a variance" : "", name_of(training.timestep_input)));
  if (training.classes > 0) {
    print_line("classes", fmt::format("{}{}{}", training.classes, training.class_names.empty() ? "" : ": ",
                                      fmt::join(training.class_names, ", ")));
  }
  if (training.null_class) print_line("null class", std::to_string(*training.null_class));
  const Work work(model.layers);
  print_line("engine", model.layers.empty()
                           ? "LibTorch; none of it runs tuned"
                           : fmt::format("{:.2f}% of {:.3g} GFLOP a call runs tuned, with {}",
                                         100 * work.native_share(), 1e-9 * work.flops, model.hardware.instruction_set));
  print_line("device", model.hardware.name);
  for (const LayerKind& layer : work.in_aten) print_line("not tuned", fmt::format("{} x {}", layer.count, layer.name));
  for (const SolverOptions& solver : model.like_diffusers) print_line("as diffusers", flags_of(solver));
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
  add_device_flag(command, options->engine);
  add_console_flags(command, *console);

  command.callback([=] {
    if (is_output(options->model)) {
      const Json record = describe_output(options->model, say);
      return conclude(*console, record, [&] { print_fields(record); });
    }
    const ModelInfo model = describe_model(*options, make_reporter(*console));
    if (model.like_diffusers.size() == 1) {
      say("no flags give the images of diffusers' DDIMScheduler: with this config, its steps do not land on its own "
          "timesteps");
    }
    conclude(*console, summary_of(model), [&] { print_model(model); });
  });
}

}  // namespace ddim::cli
