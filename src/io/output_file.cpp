#include "io/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "ddim/base/error.h"
#include "io/file.h"

namespace ddim {
namespace fs = std::filesystem;

void fail_to_write(const fs::path& path, int code) {
  throw Error("cannot write {}: {}; {}", path.string(), std::generic_category().message(code),
              code == ENOSPC || code == EDQUOT || code == EFBIG ? "make room and run the command again"
                                                                : "choose another place");
}

namespace {

// Renaming onto a symbolic link would replace the link and not its target.
fs::path destination_of(const fs::path& path) {
  std::error_code code;
  const fs::file_status status = fs::status(path, code);
  if (status.type() == fs::file_type::none) fail_to_write(path, code.value());
  if (fs::is_directory(status)) fail_to_write(path, EISDIR);
  if (fs::exists(status) && !fs::is_regular_file(status))
    throw Error("cannot write {}: it is not a regular file; choose another place", path.string());
  return real_path(path);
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

int open_locked(const fs::path& path, const fs::path& shown) {
  // Some file systems number a file differently each time that they are asked.
  constexpr int kMaxTries = 100;
  for (int tries = 1;; ++tries) {
    const int descriptor = open_for_writing(path, shown);
    // Some cluster file systems have no locks, and the work goes on without.
    ::flock(descriptor, LOCK_EX);
    struct stat held{};
    struct stat named{};
    // The process that held the lock may have renamed or removed the file meanwhile.
    const bool same =
        ::fstat(descriptor, &held) == 0 && ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
    if (same || tries == kMaxTries) return descriptor;
    ::close(descriptor);
  }
}

}  // namespace

PartialFile::PartialFile(const fs::path& path, fs::path partial_path)
    : path_(destination_of(path)),
      partial_path_(std::move(partial_path)),
      descriptor_(open_locked(partial_path_, path)) {}

PartialFile::~PartialFile() { ::close(descriptor_); }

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

std::string PartialFile::read(int64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(descriptor_, bytes.data(), size, offset), 0));
  return bytes;
}

void PartialFile::commit() {
  // A network file system reports a failed write on closing. A copy is closed, since the lock must outlast the
  // renaming.
  if (::close(::dup(descriptor_)) != 0 || ::rename(partial_path_.c_str(), path_.c_str()) != 0)
    fail_to_write(path_, errno);
}

void PartialFile::discard() { ::unlink(partial_path_.c_str()); }

fs::path partial_beside(const fs::path& path) {
  const fs::path destination = destination_of(path);
  return destination.parent_path() / fmt::format(".{}.part", destination.filename().string());
}

void write_file(const fs::path& path, std::string_view bytes) {
  PartialFile file(path, partial_beside(path));
  try {
    if (file.size() > 0) file.resize(0);
    file.write(bytes, 0);
    file.commit();
  } catch (const Error&) {
    file.discard();
    throw;
  }
}

void try_to_write_file(const fs::path& path, std::string_view bytes) {
  try {
    write_file(path, bytes);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void write_to_standard_output(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0)
    fail_to_write("standard output", errno);
}

void check_writable(const fs::path& path, int64_t bytes) {
  fs::path folder = destination_of(path).parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  const fs::path probe = folder / ".ddim.part";
  const int descriptor = open_for_writing(probe, path);
  ::unlink(probe.c_str());
  const int code = ::posix_fallocate(descriptor, 0, bytes);
  ::close(descriptor);
  // Other failures say only that this file system cannot reserve room.
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) fail_to_write(path, code);
}

}  // namespace ddim
