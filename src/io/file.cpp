#include "io/file.h"

#include <cerrno>
#include <system_error>
#include <vector>

#include "base/text.h"
#include "ddim/base/error.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ddim {
namespace fs = std::filesystem;

std::string lower_extension(const fs::path& path) { return lower_case(path.extension()); }

std::ifstream open_file(const fs::path& path) {
  std::error_code code;
  if (const fs::file_status status = fs::status(path, code); fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error("cannot read {}: it is not a regular file", path.string());
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read {}: {}; check the path", path.string(), std::generic_category().message(errno));
  return file;
}

std::string read_start(const fs::path& path, size_t length) {
  std::string start(length, '\0');
  start.resize(open_file(path).read(start.data(), std::ssize(start)).gcount());
  return start;
}

std::string read_file(const fs::path& path, uintmax_t limit) {
  open_file(path);
  if (fs::file_size(path) > limit)
    throw Error("{} is over the limit of {} bytes for such a file", path.string(), limit);
  return read_start(path, fs::file_size(path));
}

void refuse_lfs_pointer(const fs::path& path) {
  constexpr std::string_view kStart = "version https://git-lfs";
  if (read_start(path, kStart.size()) == kStart) {
    throw Error("{} is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder", path.string());
  }
}

std::string hash_files(std::span<const fs::path> paths) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_64bits_reset(&state);
  std::vector<char> buffer(1U << 17U);
  for (const fs::path& path : paths) {
    std::ifstream file = open_file(path);
    while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0)
      XXH3_64bits_update(&state, buffer.data(), file.gcount());
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(&state));
}

std::string hash_text(std::string_view text) { return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())); }

Identity identify(const fs::path& path) { return {path.filename(), hash_files({&path, 1})}; }

fs::path real_path(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  fs::path real = fs::absolute(path);
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code code;
    const fs::path resolved = fs::weakly_canonical(real, code);
    if (code) break;
    real = resolved.has_filename() ? resolved : resolved.parent_path();
    // That stops at a link whose target is not there yet.
    fs::path link = real;
    while (link.has_relative_path() && !fs::exists(fs::symlink_status(link, code))) link = link.parent_path();
    if (!fs::is_symlink(link, code)) break;
    const fs::path target = link.parent_path() / fs::read_symlink(link);
    real = link == real ? target : target / real.lexically_relative(link);
  }
  return real;
}

}  // namespace ddim
