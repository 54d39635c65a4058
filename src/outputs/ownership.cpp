#include "outputs/ownership.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "ddim/base/error.h"
#include "io/file.h"
#include "io/output_file.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

// Numbers only rise, so that they tell the order even after some are deleted.
fs::path new_numbered_folder(const fs::path& parent) {
  std::error_code code;
  fs::create_directories(parent, code);
  if (code) fail_to_write(parent, code.value());
  int64_t number = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent))
    number = std::max<int64_t>(number, std::strtol(entry.path().filename().string().substr(0, 9).c_str(), nullptr, 10));
  while (!fs::create_directory(parent / std::to_string(++number), code)) {
    if (code) fail_to_write(parent, code.value());
  }
  return parent / std::to_string(number);
}

}  // namespace

Ownership::Ownership(std::vector<fs::path> files, const Reporter& reporter) : reporter_(reporter) {
  std::erase(files, kStandardOutput);
  // In one order, so that no two runs wait for each other.
  std::ranges::sort(files, {}, real_path);
  files.erase(std::ranges::unique(files, {}, real_path).begin(), files.end());
  for (const fs::path& file : files) claims_.emplace_back(terms_for_file(file), reporter);
}

void Ownership::add_images(const fs::path& folder, uint32_t seed, const std::string& settings_hash, int64_t first,
                           int64_t end) {
  const auto allows = [=](std::string other) {
    std::ranges::replace(other, '-', ' ');
    uint32_t its_seed = seed;
    std::string its_settings;
    int64_t its_first = 0;
    int64_t its_end = 0;
    std::istringstream(other) >> its_seed >> its_settings >> its_first >> its_end;
    return its_seed != seed || (its_settings == settings_hash && (its_end <= first || end <= its_first));
  };
  claims_.emplace_back(Claim::Terms{.folder = real_path(folder) / ".ddim.claim",
                                    .shown = folder,
                                    .part = fmt::format("{}-{}-{}-{}", seed, settings_hash, first, end),
                                    .allows = allows},
                       reporter_);
}

void Ownership::confirm() const {
  for (const Claim& claim : claims_) claim.confirm();
}

void Ownership::set_aside(std::span<const fs::path> files) const {
  confirm();
  fs::path folder;
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    if (!fs::exists(file)) continue;
    if (folder.empty()) folder = new_numbered_folder(file.parent_path() / "earlier");
    const fs::path kept = folder / names.emplace_back(file.filename());
    // A link stays, since the new file is written through it.
    if (fs::is_symlink(file)) {
      fs::copy_file(file, kept);
    } else {
      fs::rename(file, kept);
    }
  }
  if (!names.empty()) notify()(fmt::format("moved the earlier {} to {}/", fmt::join(names, ", "), folder.string()));
}

void Ownership::publish(const OutputOptions& output, std::string_view bytes, const IsOwn& is_own) const {
  if (output.path == kStandardOutput) return write_to_standard_output(bytes);
  const bool replaceable = output.overwrite || !fs::exists(output.path) ||
                           (output.named && is_own && is_own(output.path)) ||
                           read_start(output.path, bytes.size() + 1) == bytes;
  if (!replaceable) set_aside({&output.path, 1});
  confirm();
  write_file(output.path, bytes);
}

}  // namespace ddim
