#include "io/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <random>
#include <system_error>

#include "ddim/error.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  throw Error("cannot write {}: {}; {}", path.string(), std::generic_category().message(code),
              code == ENOSPC || code == EDQUOT || code == EFBIG ? "make room and run the command again"
                                                                : "choose another place");
}

// Machines that share a folder may share process ids too, hence the random start.
fs::path temporary_in(const fs::path& folder) {
  static std::atomic<uint64_t> counter = uint64_t{std::random_device{}()} << 32U;
  return folder / fmt::format(".ddim-{:016x}.part", counter++);
}

// Renaming onto a symbolic link would replace the link and not its target.
fs::path destination_of(const fs::path& path) {
  std::error_code code;
  const fs::file_status status = fs::symlink_status(path, code);
  if (status.type() == fs::file_type::none) fail_to_write(path, code.value());
  if (fs::exists(status) && fs::is_directory(path)) fail_to_write(path, EISDIR);
  return fs::is_symlink(status) ? fs::weakly_canonical(fs::absolute(path)) : fs::absolute(path);
}

// `shown` is the name that the user knows.
int open_for_writing(const fs::path& path, const fs::path& shown) {
  const auto open = [&] { return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666); };
  int descriptor = open();
  if (descriptor < 0 && errno == ENOENT) {
    std::error_code code;
    fs::create_directories(path.parent_path(), code);
    if (code) fail_to_write(shown, code.value());
    descriptor = open();
  }
  if (descriptor < 0) fail_to_write(shown, errno);
  return descriptor;
}

}  // namespace

PartialFile::PartialFile(const fs::path& path, fs::path partial_path)
    : path_(destination_of(path)),
      partial_path_(std::move(partial_path)),
      descriptor_(open_for_writing(partial_path_, path)) {}

PartialFile::~PartialFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t PartialFile::size() const { return ::lseek(descriptor_, 0, SEEK_END); }

void PartialFile::resize(int64_t bytes) {
  if (::ftruncate(descriptor_, bytes) != 0) fail_to_write(path_, errno);
}

void PartialFile::write(std::string_view bytes, int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0) fail_to_write(path_, errno);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void PartialFile::commit() {
  if (::close(std::exchange(descriptor_, -1)) != 0 || ::rename(partial_path_.c_str(), path_.c_str()) != 0)
    fail_to_write(path_, errno);
}

void PartialFile::discard() { ::unlink(partial_path_.c_str()); }

void write_file(const fs::path& path, std::string_view bytes) {
  PartialFile file(path, temporary_in(destination_of(path).parent_path()));
  try {
    file.write(bytes, 0);
    file.commit();
  } catch (const Error&) {
    file.discard();
    throw;
  }
}

void check_writable(const fs::path& path) {
  fs::path folder = destination_of(path).parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  PartialFile(path, temporary_in(folder)).discard();
}

FileLock::FileLock(const fs::path& path) : descriptor_(open_for_writing(path, path)) { ::flock(descriptor_, LOCK_EX); }

FileLock::~FileLock() { ::close(descriptor_); }

}  // namespace ddim
