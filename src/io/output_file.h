#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace ddim {

/// A file that is written under another name and takes its own, whole, on `commit`. What an earlier process wrote is
/// kept, and another that wants the same file waits until this one is done. Its folder is made if need be.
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
  /// Fewer bytes where the file ends.
  std::string read(int64_t offset, size_t size) const;
  void commit();
  void discard();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  int descriptor_;
};

/// The hidden name under which `path` is written. It is always the same, so a second try takes up what a killed one
/// left.
std::filesystem::path partial_beside(const std::filesystem::path& path);

/// The file appears whole or not at all.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// For what is only worth remembering, and must not fail a run whose cache is read-only, full or shared.
void try_to_write_file(const std::filesystem::path& path, std::string_view bytes);

/// At once, without waiting in a buffer.
void write_to_standard_output(std::string_view bytes);

/// Fails if `write_file` would with that many bytes, and leaves nothing behind.
void check_writable(const std::filesystem::path& path, int64_t bytes = 1);

/// `code` is an `errno`.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, int code);

}  // namespace ddim
