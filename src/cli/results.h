#pragma once

#include "cli/console.h"
#include "commands/sample.h"

namespace ddim::cli {

/// What `--json` prints.
Json summary_of(const Production& production);
Json summary_of(const SampleResult& result);

/// Prints the summary if JSON was asked for. Otherwise it calls `print`, and says which files were written.
void conclude(const ConsoleOptions& console, const Json& summary, const std::function<void()>& print = {});

/// The first cell of a column is its title.
void print_table(const std::vector<std::vector<std::string>>& columns);

/// A picture on standard output needs it to itself.
void check_standard_output(const OutputOptions& output, const ConsoleOptions& console);

}  // namespace ddim::cli
