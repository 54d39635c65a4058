#pragma once

#include <map>

#include "commands/quality/statistics.h"
#include "ddim/backends/engine.h"
#include "ddim/base/module.h"
#include "io/json.h"
#include "io/picture_set.h"

namespace ddim {

struct QualityOptions {
  /// A TorchScript file, or the name of a bundled model for its classifier. By default, the samples' model.
  std::string features{};
  /// Real pictures or their statistics. By default, those that a bundled classifier comes with.
  std::filesystem::path reference{};
  /// Of an array of floats that has no record.
  std::optional<Range> range{};
};

/// Measures sets of pictures with one feature network.
class Judge {
 public:
  /// `model_name` is that of the model that made the samples, or empty if it is unknown.
  Judge(QualityOptions options, const std::string& model_name, EngineOptions engine, Reporter reporter);

  const std::string& features_name() const { return features_name_; }
  Statistics reference();

  /// Says so if the pictures are too few, or repeated.
  Statistics measure(const PictureSet& pictures, const std::string& name);
  /// Pictures, or statistics that were stored with the same features. `record` is from `record_of_set`.
  Statistics measure(const std::filesystem::path& path, const std::optional<Json>& record);

  /// If set, it is told the number of features before the long work on a set, and may refuse.
  std::function<void(int64_t features)> before_measuring;

 private:
  std::pair<std::unique_ptr<Engine>, int64_t> engine_for(const at::Tensor& pixels) const;

  QualityOptions options_;
  EngineOptions engine_options_;
  Reporter reporter_;
  std::string features_name_;
  Module module_;
  // By height and width.
  std::map<Shape, std::pair<std::unique_ptr<Engine>, int64_t>> engines_;
};

/// The record of an array, or of the first picture in a folder, if ddim wrote it.
std::optional<Json> record_of_set(const std::filesystem::path& path);

}  // namespace ddim
