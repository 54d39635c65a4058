#include <fstream>
#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/sample_flags.h"
#include "io/file.h"
#include "io/output_file.h"
#include "io/words.h"

namespace ddim::cli {
namespace fs = std::filesystem;
namespace {

constexpr std::streamsize kMaxLineBytes = 1 << 20;

// What a job wrote: a file, or a run of one seed's images in a folder.
struct Claim {
  int64_t line;
  fs::path path;
  Json seed;
  int64_t first;
  int64_t end;
};

class Batch {
 public:
  explicit Batch(Reporter reporter) : reporter_(std::move(reporter)) {}

  Json run(int64_t line, std::vector<std::string> words) {
    CLI::App command;
    SampleFlags flags(command);
    flags.parse(std::move(words));
    flags.complete();
    if (flags.options.output.path == kStandardOutput)
      throw UsageError("standard output carries the answers; give --out a path");
    std::vector<Claim> claims;
    flags.options.checks.emplace_back([&](const fs::path& path, const Json& record) {
      const auto first = record["first"].get<int64_t>();
      claims.push_back(
          {line, real_path(path), record["settings"]["seed"], first, first + record["count"].get<int64_t>()});
      require_unclaimed(claims.back(), is_folder(path));
    });
    Json summary = summary_of(sample(flags.options, reporter_, cache_));
    for (const Claim& claim : claims) claims_.emplace(claim.path, claim);
    return summary;
  }

 private:
  void require_unclaimed(const Claim& claim, bool in_folder) const {
    for (auto [entry, end] = claims_.equal_range(claim.path); entry != end; ++entry) {
      const Claim& other = entry->second;
      if (in_folder && (other.seed != claim.seed || other.end <= claim.first || claim.end <= other.first)) continue;
      throw UsageError("it would write over the output of line {}; give it its own --out", other.line);
    }
  }

  Reporter reporter_;
  JobCache cache_;
  std::multimap<fs::path, Claim> claims_;
};

// Each answer goes out before the next line is read, so that a script can keep ddim as a co-process.
int64_t run_lines(std::istream& jobs, const ConsoleOptions& console) {
  Batch batch(make_reporter(console));
  int64_t failures = 0;
  std::string buffer(kMaxLineBytes, '\0');
  for (int64_t line = 1; jobs.getline(buffer.data(), kMaxLineBytes); ++line) {
    const std::string_view text = within("the job list", [&] {
      return plain_text({buffer.data(), static_cast<size_t>(jobs.gcount() - (jobs.eof() ? 0 : 1))});
    });
    Json answer;
    try {
      std::vector<std::string> words = split_words(text);
      if (words.empty()) continue;
      answer = batch.run(line, std::move(words));
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      answer["error"] = cause_of(error);
      say(fmt::format("line {}: {}", line, cause_of(error)));
      ++failures;
    }
    answer.update({{"line", line}, {"ok", !answer.contains("error")}});
    write_to_standard_output(dump_json(answer) + "\n");
    stop_catching_signals();
  }
  if (!jobs.eof()) throw Error("the job list cannot be read, or has a line of over {} bytes", kMaxLineBytes);
  return failures;
}

}  // namespace

void add_batch(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("batch", "Run one line of sample flags after another, keeping models loaded");
  command.footer("Example: for s in 1 2 3; do echo \"--seed $s --out $s.png\"; done | ddim batch -");
  const auto path = std::make_shared<std::string>();
  const auto console = std::make_shared<ConsoleOptions>();
  command.add_option("jobs", *path, "A file, or - for standard input")->required();
  Flags(command, "Output").toggle("--quiet", console->quiet, "Show no progress");

  command.callback([=] {
    std::ifstream file;
    if (*path != "-") file.open(*path);
    if (*path != "-" && !file) throw Error("cannot read {}; check the path", *path);
    const int64_t failures = run_lines(*path == "-" ? std::cin : file, *console);
    if (failures > 0) throw Error("{} failed", counted(failures, "job"));
  });
}

}  // namespace ddim::cli
