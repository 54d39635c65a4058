#include "outputs/compare_files.h"

#include "io/file.h"
#include "io/output_file.h"
#include "outputs/page.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr const char* kTable = "timing.csv";
constexpr const char* kReport = "report.html";

bool is_own_file(const fs::path& path) {
  constexpr std::string_view kHeader = "sampler,steps,eta,calls,images,seconds,speedup";
  return fs::is_regular_file(path) &&
         (is_own_picture(path) || is_own_page(path) || read_start(path, kHeader.size()) == kHeader);
}

std::string hash_if_there(const fs::path& path) { return fs::exists(path) ? hash_files({&path, 1}) : ""; }

}  // namespace

std::vector<fs::path> CompareFiles::paths() const {
  return {folder_.path / kCompareGrids[0], folder_.path / kCompareGrids[1], folder_.path / kTable,
          folder_.path / kReport};
}

void CompareFiles::check(int64_t bytes) const {
  // An editor may leave no sign of where a file came from, but the others beside it still show that.
  const bool are_results = std::ranges::any_of(paths(), is_own_file);
  for (const fs::path& path : paths())
    check_replaceable({path, folder_.overwrite, folder_.named}, [&](const fs::path&) { return are_results; }, bytes);
}

void CompareFiles::publish(const Ownership& owner, const Comparison& comparison,
                           const std::string& other_settings) const {
  const auto grids = grids_of(comparison);
  const std::string table = csv_of(comparison);
  const std::vector<fs::path> files = paths();
  const bool repeats = hash_if_there(files[0]) == hash_text(grids[0]) &&
                       hash_if_there(files[1]) == hash_text(grids[1]) &&
                       is_unedited_page(files[3], hash_if_there(files[2]) + other_settings);
  if (!folder_.overwrite && !repeats) owner.set_aside(files);
  owner.confirm();
  write_file(files[0], grids[0]);
  write_file(files[1], grids[1]);
  write_file(files[2], table);
  write_file(files[3], make_page(Page::kReport, report_of(comparison, grids), hash_text(table) + other_settings));
}

}  // namespace ddim
