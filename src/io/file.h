#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

namespace ddim {

/// With its dot, and in small letters.
std::string lower_extension(const std::filesystem::path& path);

/// Opens a regular file, or says why it cannot be read.
std::ifstream open_file(const std::filesystem::path& path);

/// Up to the first `length` bytes.
std::string read_start(const std::filesystem::path& path, size_t length);

/// A whole file of at most `limit` bytes.
std::string read_file(const std::filesystem::path& path, uintmax_t limit);

/// A clone made without Git LFS has a short text in place of each large file.
void refuse_lfs_pointer(const std::filesystem::path& path);

/// Identifies the contents of files. It is no defence against a forger.
std::string hash_files(std::span<const std::filesystem::path> paths);
std::string hash_text(std::string_view text);

/// A file that appears whole, on `commit`, or not at all. Its folder is made if need be.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Several threads may write at once.
  void write(std::string_view bytes, int64_t offset = 0);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Fails if `AtomicFile` would, and leaves nothing behind.
void check_writable(const std::filesystem::path& path);

}  // namespace ddim
