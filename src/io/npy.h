#pragma once

#include <filesystem>
#include <string>

#include "ddim/base/network.h"

namespace ddim {

/// Fills the buffer with the next bytes of a stream, and says whether there were enough.
using ReadBytes = std::function<bool(void* buffer, size_t size)>;

ReadBytes read_bytes_of(const std::filesystem::path& path);

struct NpyHeader {
  at::ScalarType type;
  bool big_endian;
  bool fortran_order;
  Shape shape;
  int64_t data_offset;

  /// The array that the stored values mean, which for Fortran order have the reverse of its shape.
  at::Tensor interpret(at::Tensor stored) const;
};

NpyHeader read_npy_header(const ReadBytes& read, const std::string& origin);

/// Maps a NumPy array of real numbers in its own type. Its data is read only as it is used.
at::Tensor read_npy(const std::filesystem::path& path);

/// Of a contiguous tensor.
inline std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// What precedes an array's data.
std::string npy_header(const Shape& shape, at::ScalarType type);

}  // namespace ddim
