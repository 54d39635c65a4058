#pragma once

#include <mutex>

#include "io/output_file.h"
#include "outputs/sinks/sink.h"

namespace ddim {

/// Writes the rows of an .npy, or of an .npz's arr_0, in any order. Until all are there they lie in a hidden folder
/// with a checksum each, so that a later run keeps every row that arrived whole.
class ArrayWriter {
 public:
  /// Refuses an array, finished or not, that has another record, unless `overwrite` is set.
  ArrayWriter(OutputOptions output, const Ownership& owner, Json record, const Shape& row_shape, at::ScalarType type);

  /// As indices of images.
  std::vector<int64_t> missing() const;
  /// A row that an earlier run wrote is kept.
  void write(int64_t index, const at::Tensor& row);
  /// `labels`, if defined, are an .npz's arr_1.
  void finish(const at::Tensor& labels);

 private:
  bool is_finished_already() const;
  bool has_work_of_other_settings() const;
  void open();
  void take_up_earlier_rows();
  int64_t offset_of(int64_t row) const { return std::ssize(header_) + row * row_bytes_; }

  OutputOptions output_;
  const Ownership& owner_;
  Json record_;
  int64_t first_;
  int64_t row_bytes_;
  std::string header_;
  std::filesystem::path work_;
  bool finished_ = false;
  std::vector<bool> present_;
  // Opened with the first row, so that a model that fails at once leaves nothing behind.
  std::once_flag opened_;
  std::unique_ptr<PartialFile> checksums_;
  std::unique_ptr<PartialFile> rows_;
};

}  // namespace ddim
