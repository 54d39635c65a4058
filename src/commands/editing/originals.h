#pragma once

#include <filesystem>

#include "ddim/runtime/sampler.h"
#include "io/json.h"

namespace ddim {

/// The pictures that a user brings: files, folders and arrays, in the order given.
class Originals {
 public:
  /// Finds them, and reads no pixel yet.
  Originals(const std::vector<std::filesystem::path>& paths, SampleSpace space, const Notify& notify);

  int64_t count() const { return count_; }
  std::vector<std::filesystem::path> files() const;
  /// Its file, with its row if that is an array.
  std::string name_of(int64_t index) const;
  /// Their number and hash, for a record.
  Json describe() const;

  /// At the model's size. Undefined if its samples are not pictures.
  at::Tensor pixels_of(int64_t index) const;

  /// The first `used` as samples of the model, taken in turn. Every one is read now, so that a broken file stops the
  /// work before it starts, and the user is told what had to change.
  Rows load(int64_t used, const Engine& engine, const Reporter& reporter) const;

 private:
  struct Source {
    std::filesystem::path path;
    int64_t first;
    /// Undefined for a picture file.
    at::Tensor array;
  };

  void add(const std::filesystem::path& path, const at::Tensor& array);
  const Source& source_of(int64_t index) const;
  at::Tensor read(int64_t index, const Notify& note) const;

  SampleSpace space_;
  std::vector<Source> sources_;
  int64_t count_ = 0;
};

}  // namespace ddim
