#include "cli/flags.h"

#include "base/text.h"

namespace ddim::cli {
namespace {

template <class Value>
void add_override(const Flags& flags, const std::string& flag, std::optional<Value>& target, const std::string& help,
                  Range bounds) {
  if constexpr (std::is_same_v<Value, bool>) {
    flags.toggle(flag, target, help);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    flags.number<Value>(flag, target, help, static_cast<Value>(bounds.low), static_cast<Value>(bounds.high));
  } else if constexpr (NamedEnum<Value>) {
    flags.choice<Value>(flag, target, help);
  } else if constexpr (std::is_same_v<Value, Range>) {
    flags.range(flag, target, help);
  } else if constexpr (std::is_same_v<Value, Shape>) {
    flags.text(flag, "CxHxW", help, [=, &target](const std::string& text) {
      target.emplace();
      for (const std::string& word : split_list(text, "xX,"))
        target->push_back(parse_value<int64_t>("each length in " + flag, word, bounds.low, bounds.high));
    });
  } else {
    flags.text(flag, "NAME", help, [&target](const std::string& text) { target = text; });
  }
}

}  // namespace

std::string flag_for(std::string_view option) {
  for (const auto& [name, flag] : {std::pair{"method", "--sampler"},
                                   {"conditions", "--condition"},
                                   {"negative_conditions", "--negative-condition"},
                                   {"refinements", "--refine"},
                                   {"path_picture", "--trace"},
                                   {"avx2_at_most", "--avx2"}}) {
    if (option == name) return flag;
  }
  std::string flag = fmt::format("--{}", option);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::vector<std::string> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    words.push_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return words;
}

CLI::Option* Flags::text(const std::string& flag, const std::string& kind, const std::string& help,
                         const std::function<void(const std::string&)>& take) const {
  CLI::Option* option = command_.add_option_function<std::string>(flag, take, help)->type_name(kind)->group(section_);
  return option->each([=](const std::string&) {
    if (option->count() > 1) throw UsageError("{} is given twice; keep one", flag);
  });
}

CLI::Option* Flags::range(const std::string& flag, std::optional<Range>& target, const std::string& help) const {
  return text(flag, "LOW,HIGH", help, [flag, &target](const std::string& list) {
    constexpr double kMax = std::numeric_limits<double>::max();
    const std::vector<std::string> ends = split_list(list);
    const Range range{parse_value(flag, ends.front(), -kMax, kMax), parse_value(flag, ends.back(), -kMax, kMax)};
    if (ends.size() != 2 || range.low >= range.high) throw UsageError("{} cannot be \"{}\"; use LOW,HIGH", flag, list);
    target = range;
  });
}

CLI::Option* Flags::path(const std::string& flag, std::filesystem::path& target, const std::string& kind,
                         const std::string& help) const {
  return text(flag, kind, help, [flag, &target](const std::string& word) {
    // An unset shell variable must not pass for an absent flag.
    if (word.empty()) throw UsageError("{} is empty; give a path", flag);
    target = word;
  });
}

void add_model_flags(CLI::App& command, JobOptions& options) {
  const Flags model(command, "Model");
  model.text("--model", "MODEL",
             "mnist, fashion, a TorchScript file, a diffusers folder or a Hugging Face name [mnist]",
             [&](const std::string& source) {
               if (source.empty()) throw UsageError("--model is empty; give a name or a path");
               options.model = source;
             });

  const Flags flags(command, "How the model was trained, where it does not say");
  for_each_override([&](const char* name, auto field, auto, const char* help, Range bounds) {
    add_override(flags, flag_for(name), options.training.*field, help, bounds);
  });
}

void add_image_flags(CLI::App& command, ImageOptions& options) {
  const Flags flags(command, "Images");
  flags.number<uint32_t>("--seed", options.seed, "The seed [0]");
  flags.number<int64_t>("--count", options.count, "How many images [16]", 1, kMaxCount);
  flags.number<uint32_t>("--first", options.first, "The index of the first [0]");
  flags.path("--noise", options.noise, "X.npy", "Start from these latents");
  add_input_flags(command, options);
}

void add_input_flags(CLI::App& command, ImageOptions& options) {
  Flags(command, "Images")
      .text("--class", "K,...", "Classes by number or name, taken in turn [all]",
            [&](const std::string& list) { options.classes = split_list(list); });
  Flags(command, "Images").number<double>("--guidance", options.guidance, "The weight of classifier-free guidance [1]");
  const auto add_arrays = [&](const char* flag, std::vector<std::filesystem::path>& paths, const char* help) {
    command.add_option(flag, paths, help)->type_name("X.npy")->allow_extra_args(false)->group("Images");
  };
  add_arrays("--condition", options.conditions, "A further input of the model; repeat for more");
  add_arrays("--negative-condition", options.negative_conditions,
             "What guidance moves away from, in place of each --condition");
}

void add_device_flag(CLI::App& command, EngineOptions& options) {
  Flags(command, "Engine")
      .text("--device", "NAME", "cpu, cuda or cuda:N; auto takes a GPU if there is one [auto]",
            [&](const std::string& name) { options.device = name; });
}

void add_engine_flags(CLI::App& command, EngineOptions& options) {
  add_device_flag(command, options);
  const Flags flags(command, "Engine");
  flags.choice<EngineKind>("--engine", options.kind, "What runs the network [tuned]");
  flags.choice<Precision>("--precision", options.precision, "Of its products [float32]");
  flags.number<int>("--threads", options.threads, "Threads [every usable core]", 1, kMaxThreads);
  flags.number<int64_t>("--batch", options.batch, "The most images in one call [chosen]", 1, kMaxCount);
  flags.toggle("--avx2", options.avx2_at_most, "Use no instructions newer than AVX2");
}

void add_step_flags(CLI::App& command, SolverOptions& options) {
  const Flags flags(command, "Sampling");
  flags.choice<Spacing>("--spacing", options.spacing, "Where the steps fall [trailing]");
  flags.choice<Clip>("--clip", options.clip, "What clamping x0 does to the direction [rederive]");
  flags.choice<Variance>("--variance", options.variance, "The size of a step's noise [posterior]");
}

void add_path_flags(CLI::App& command, SolverOptions& options) {
  const Flags flags(command, "Sampling");
  flags.number<int>("--steps", options.steps, "Network calls per image [50; T for ddpm]");
  flags.number<double>("--eta", options.eta, "From 0, deterministic, to 1, DDPM's noise [0]", 0, 1);
  add_step_flags(command, options);
  flags.number<int>("--timesteps", options.timesteps, "Visit exactly these")->excludes("--steps", "--spacing");
}

void add_solver_flags(CLI::App& command, SolverOptions& options) {
  const Flags flags(command, "Sampling");
  flags.choice<Method>("--sampler", options.method, "The method [ddim]");
  add_path_flags(command, options);
  flags.number<double>("--final-alpha-bar", options.final_alpha_bar, "Where the last step lands [1]", 0, 1);
}

void add_decoder_flag(CLI::App& command, JobOptions& options) {
  Flags(command, "Model")
      .path("--decoder", options.decoder, "FILE", "A TorchScript network that turns latents into pictures");
}

void add_quality_flags(CLI::App& command, QualityOptions& options) {
  const Flags flags(command, "Quality");
  flags.text("--features", "NET",
             "A TorchScript network, or mnist or fashion for a bundled classifier [the samples' model]",
             [&](const std::string& source) { options.features = source; });
  flags.path("--reference", options.reference, "DATA",
             "Real pictures or their statistics [a bundled classifier's own]");
}

void add_console_flags(CLI::App& command, ConsoleOptions& options) {
  const Flags flags(command, "Output");
  flags.toggle("--json", options.json, "Print a JSON summary on standard output");
  flags.toggle("--quiet", options.quiet, "Show no progress");
}

CLI::Option* add_output_flags(CLI::App& command, OutputOptions& output, ConsoleOptions& console, std::string_view help,
                              const std::string& flag) {
  const Flags flags(command, "Output");
  const std::string fallback = output.path.empty() ? "" : fmt::format(" [{}]", output.path.string());
  CLI::Option* option = flags.path(flag, output.path, "PATH", std::string(help) + fallback);
  option->each([&output](const std::string&) { output.named = true; });
  flags.toggle("--overwrite", output.overwrite, "Replace what is there");
  add_console_flags(command, console);
  return option;
}

}  // namespace ddim::cli
