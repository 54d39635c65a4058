#include "cli/results.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/text.h"

namespace ddim::cli {
namespace {

std::string what_was_written(const Json& summary) {
  std::string files = fmt::format("{}", fmt::join(summary["files"].get<std::vector<std::string>>(), ", "));
  if (!summary.contains("made")) return files;
  const auto made = summary["made"].get<int64_t>();
  const int64_t kept = summary["count"].get<int64_t>() - made;
  return fmt::format("{} to {} in {:.2f} s{}", counted(made, "image"), files, summary["seconds"].get<double>(),
                     kept > 0 ? fmt::format("; {} already there", kept) : "");
}

}  // namespace

void conclude(const ConsoleOptions& console, const Json& summary, const std::function<void(const Json&)>& print) {
  if (console.json) return fmt::print("{}\n", dump_json(summary));
  if (print) print(summary);
  if (!console.quiet && has_field(summary, "files") && !summary["files"].empty())
    say("wrote " + what_was_written(summary));
}

void print_table(const std::vector<std::vector<std::string>>& columns) {
  std::vector<std::string> lines(columns.front().size());
  for (const std::vector<std::string>& cells : columns) {
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < lines.size(); ++i)
      lines[i] += fmt::format("{}{:>{}}", lines[i].empty() ? "" : "  ", cells[i], width);
  }
  fmt::print("{}\n", fmt::join(lines, "\n"));
}

void check_standard_output(const OutputOptions& output, const ConsoleOptions& console) {
  if (output.path == kStandardOutput && (console.json || isatty(STDOUT_FILENO) != 0))
    throw UsageError("--out - needs standard output to itself, as a pipe or a file; redirect it, without --json");
}

}  // namespace ddim::cli
