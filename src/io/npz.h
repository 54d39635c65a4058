#pragma once

#include <memory>
#include <variant>

#include "io/npy.h"

struct zip;

namespace ddim {

/// An array that is read in order, a few rows at a time.
struct ArrayStream {
  Shape shape;
  std::function<at::Tensor(int64_t rows)> next;
};

/// Takes rows from a stream of bytes, which `origin` names in errors.
ArrayStream stream_rows(const NpyHeader& header, ReadBytes read, std::string origin);

ArrayStream stream_npy(const std::filesystem::path& path);

/// A NumPy archive, compressed or not.
class NpzReader {
 public:
  explicit NpzReader(const std::filesystem::path& path);

  /// Without ".npy".
  std::vector<std::string> names() const;
  bool has(const std::string& name) const;
  ArrayStream stream(const std::string& name) const;
  at::Tensor read(const std::string& name) const;

 private:
  std::pair<NpyHeader, ReadBytes> open(const std::string& name) const;

  std::string origin_;
  std::shared_ptr<zip> archive_;
};

/// An entry is a tensor, or an .npy file to copy in.
using NpzEntries = std::vector<std::pair<std::string, std::variant<at::Tensor, std::filesystem::path>>>;

/// The archive appears whole or not at all, and the same entries give the same bytes.
void write_npz(const std::filesystem::path& path, const NpzEntries& entries);

}  // namespace ddim
