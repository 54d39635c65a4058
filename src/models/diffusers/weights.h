#pragma once

#include "io/tensor_files.h"
#include "models/diffusers/folder.h"

namespace ddim::diffusers {

/// A model's tensors, from whichever of diffusers' weight files its folder has.
class Weights {
 public:
  /// `place` is the subfolder, with its slash.
  Weights(const Folder& folder, const std::string& place, const Notify& notify);

  /// As float32. A tensor that is missing or of another shape is an error.
  at::Tensor take(const std::string& name, const Shape& shape);

  /// Where `take` puts them.
  at::Device device = at::kCPU;

  std::optional<std::string> first_unused() const;
  const std::vector<std::filesystem::path>& files() const { return files_; }

 private:
  bool add_variant(const std::string& variant, const FindFile& find);
  void add_file(const std::filesystem::path& path, bool pickled);
  void add_shards(const std::filesystem::path& index, const FindFile& find, bool pickled);

  std::string model_name_;
  std::vector<std::filesystem::path> files_;
  NamedTensors tensors_;
};

}  // namespace ddim::diffusers
