#pragma once

#include <CLI/CLI.hpp>

#include "cli/console.h"
#include "commands/sample.h"

namespace ddim::cli {

/// The flags of `ddim sample`, which a line of `ddim batch` has too.
class SampleFlags {
 public:
  explicit SampleFlags(CLI::App& command);
  SampleFlags(const SampleFlags&) = delete;
  SampleFlags& operator=(const SampleFlags&) = delete;
  ~SampleFlags() = default;

  /// Takes the words of a line, which may start with `ddim sample`.
  void parse(std::vector<std::string> words);

  /// After parsing, fills in what `--config` and then `--from` or an inverted `--noise` supply.
  void complete();

  SampleOptions options;
  ConsoleOptions console;

 private:
  CLI::App& command_;
  std::filesystem::path config_;
  std::filesystem::path from_;
};

}  // namespace ddim::cli
