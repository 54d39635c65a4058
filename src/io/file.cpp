#include "io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <iterator>
#include <random>
#include <system_error>
#include <vector>

#include "ddim/error.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ddim {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  throw Error("cannot write {}: {}; choose another place with --out", path.string(),
              std::generic_category().message(code));
}

// Machines that share a folder may share process ids too, hence the random start.
fs::path temporary_in(const fs::path& folder) {
  static std::atomic<uint64_t> counter = uint64_t{std::random_device{}()} << 32U;
  return folder / fmt::format(".ddim-{:016x}.part", counter++);
}

// Renaming onto a symbolic link would replace the link and not its target.
fs::path destination_of(const fs::path& path) {
  std::error_code code;
  fs::path destination = fs::weakly_canonical(fs::absolute(path), code);
  if (code) fail_to_write(path, code.value());
  if (fs::is_directory(destination)) fail_to_write(path, EISDIR);
  return destination;
}

}  // namespace

std::string lower_extension(const fs::path& path) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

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
  std::ifstream file = open_file(path);
  if (fs::file_size(path) > limit)
    throw Error("{} is over the limit of {} bytes for such a file", path.string(), limit);
  return {std::istreambuf_iterator<char>(file), {}};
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

AtomicFile::AtomicFile(const fs::path& path)
    : path_(destination_of(path)), temporary_(temporary_in(path_.parent_path())) {
  std::error_code code;
  fs::create_directories(path_.parent_path(), code);
  if (code) fail_to_write(path_, code.value());
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to_write(path_, errno);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes, int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0) fail_to_write(path_, errno);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void AtomicFile::commit() {
  if (::close(std::exchange(descriptor_, -1)) != 0 || ::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_to_write(path_, errno);
  }
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const fs::path& path) {
  fs::path folder = destination_of(path).parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  const fs::path trial = temporary_in(folder);
  const int descriptor = ::open(trial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) fail_to_write(path, errno);
  ::close(descriptor);
  ::unlink(trial.c_str());
}

}  // namespace ddim
