#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace ddim {

/// A file that is written under another name and takes its own, whole, on `commit`. What was written before is kept,
/// so that a later process can go on with it. Its folder is made if need be.
class PartialFile {
 public:
  PartialFile(const std::filesystem::path& path, std::filesystem::path partial_path);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  int64_t size() const;
  void resize(int64_t bytes);
  /// Several threads may write at once.
  void write(std::string_view bytes, int64_t offset);
  void commit();
  void discard();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  int descriptor_;
};

/// The file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Fails if `write_file` would, and leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Waits until no other process holds this lock, and holds it.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_;
};

}  // namespace ddim
