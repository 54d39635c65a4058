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

Json summary_of(const Production& production) {
  Json summary = production.record["settings"];
  summary.update(production.record["made_by"]);
  summary.update({{"timesteps", production.timesteps},
                  {"calls", production.calls},
                  {"first", production.record["first"]},
                  {"count", production.record["count"]},
                  {"threads", production.threads},
                  {"made", production.made},
                  {"seconds", production.seconds},
                  {"files", production.files}});
  if (!production.inputs.empty()) summary["inputs"] = production.inputs;
  return summary;
}

Json summary_of(const SampleResult& result) {
  Json summary = summary_of(result.production);
  summary["load_seconds"] = result.load_seconds;
  if (!result.profile) return summary;
  summary["profile"] = Json::array();
  for (const LayerKind& kind : *result.profile) {
    summary["profile"].push_back({{"name", kind.name},
                                  {"count", kind.count},
                                  {"flops", kind.flops},
                                  {"tuned", kind.native},
                                  {"seconds", kind.seconds}});
  }
  return summary;
}

void conclude(const ConsoleOptions& console, const Json& summary, const std::function<void()>& print) {
  if (console.json) return fmt::print("{}\n", dump_json(summary));
  if (print) print();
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
