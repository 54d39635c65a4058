#pragma once

#include "cli/flags.h"
#include "commands/editing/invert.h"

namespace ddim::cli {

/// The pictures that a command starts from.
void add_original_arguments(CLI::App& command, InvertOptions& options, const std::string& count_help);

/// The flags that `invert`, `reconstruct`, `interpolate` and `edit` share.
void add_invert_flags(CLI::App& command, InvertOptions& options, ConsoleOptions& console, std::string_view forms);

}  // namespace ddim::cli
