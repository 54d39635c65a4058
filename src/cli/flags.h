#pragma once

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <limits>

#include "cli/results.h"
#include "commands/job.h"
#include "commands/quality/judge.h"
#include "ddim/base/names.h"

namespace ddim::cli {

/// The flag that sets one of the library's options.
std::string flag_for(std::string_view option);

/// Reads a flag's value strictly: CLI11 alone would take "010" for 8 and "" for 0.
template <class T>
T parse_value(std::string_view flag, std::string_view text, T low, T high) {
  T value{};
  const auto [end, code] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (code == std::errc{} && end == text.data() + text.size() && value >= low && value <= high) return value;
  const char* kind = std::is_integral_v<T> ? "whole number" : "number";
  if (low == std::numeric_limits<T>::lowest() && high == std::numeric_limits<T>::max() && std::is_signed_v<T>) {
    throw UsageError("{} cannot be \"{}\"; use a {}", flag, text, kind);
  }
  throw UsageError("{} cannot be \"{}\"; use a {} from {} to {}", flag, text, kind, low, high);
}

template <NamedEnum Enum>
Enum parse_choice(std::string_view flag, std::string_view text) {
  if (const std::optional<Enum> value = from_name<Enum>(text)) return *value;
  throw UsageError("{} cannot be \"{}\"; use one of {}", flag, text, fmt::join(names(Enum{}), ", "));
}

/// Splits at any of `separators`, and trims spaces.
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ",");

/// Adds flags to one section of a command's help. A target is a value, an optional one, or a list.
class Flags {
 public:
  Flags(CLI::App& command, std::string section) : command_(command), section_(std::move(section)) {}

  CLI::Option* text(const std::string& flag, const std::string& kind, const std::string& help,
                    const std::function<void(const std::string&)>& take) const;
  CLI::Option* range(const std::string& flag, std::optional<Range>& target, const std::string& help) const;
  CLI::Option* path(const std::string& flag, std::filesystem::path& target, const std::string& kind,
                    const std::string& help) const;

  template <class Target>
  CLI::Option* toggle(const std::string& flag, Target& target, const std::string& help) const {
    return command_.add_flag(flag, target, help)->group(section_);
  }

  template <class T, class Target>
  CLI::Option* number(const std::string& flag, Target& target, const std::string& help,
                      T low = std::numeric_limits<T>::lowest(), T high = std::numeric_limits<T>::max()) const {
    return parsed<T>(flag, target, std::is_integral_v<T> ? "N" : "X", help,
                     [=](const std::string& word) { return parse_value(flag, word, low, high); });
  }

  template <NamedEnum Enum, class Target>
  CLI::Option* choice(const std::string& flag, Target& target, const std::string& help) const {
    return parsed<Enum>(flag, target, "NAME", fmt::format("{}: {}", help, fmt::join(names(Enum{}), ", ")),
                        [=](const std::string& word) { return parse_choice<Enum>(flag, word); });
  }

 private:
  template <class T, class Target, class Parse>
  CLI::Option* parsed(const std::string& flag, Target& target, const std::string& kind, const std::string& help,
                      const Parse& parse) const {
    if constexpr (std::is_same_v<Target, std::vector<T>>) {
      return text(flag, kind + ",...", help, [&target, parse](const std::string& list) {
        target.clear();
        for (const std::string& word : split_list(list)) target.push_back(parse(word));
      });
    } else {
      return text(flag, kind, help, [&target, parse](const std::string& word) { target = parse(word); });
    }
  }

  CLI::App& command_;
  std::string section_;
};

void add_model_flags(CLI::App& command, JobOptions& options);
/// The model's inputs beyond x and t.
void add_input_flags(CLI::App& command, ImageOptions& options);
/// Those, and which images.
void add_image_flags(CLI::App& command, ImageOptions& options);
void add_device_flag(CLI::App& command, EngineOptions& options);
/// That, and how the network runs there.
void add_engine_flags(CLI::App& command, EngineOptions& options);
/// Spacing, clip and variance.
void add_step_flags(CLI::App& command, SolverOptions& options);
/// Those, and eta and the timesteps.
void add_path_flags(CLI::App& command, SolverOptions& options);
/// Those, and the method and where it ends.
void add_solver_flags(CLI::App& command, SolverOptions& options);
void add_quality_flags(CLI::App& command, QualityOptions& options);
void add_decoder_flag(CLI::App& command, JobOptions& options);
void add_console_flags(CLI::App& command, ConsoleOptions& options);

constexpr std::string_view kImageForms = "NAME.png, NAME.gif, DIR/, NAME.npy or NAME.npz";

/// Those, and where the result goes.
CLI::Option* add_output_flags(CLI::App& command, OutputOptions& output, ConsoleOptions& console, std::string_view help,
                              const std::string& flag = "--out");

}  // namespace ddim::cli
