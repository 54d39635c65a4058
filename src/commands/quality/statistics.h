#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>

namespace ddim {

/// The mean and covariance of a set of pictures' features, in double.
struct Statistics {
  at::Tensor mean;
  at::Tensor covariance;
  /// Zero and empty where a file from another program does not say.
  int64_t count = 0;
  std::string features_hash{};
};

class StatisticsBuilder {
 public:
  /// N x D.
  void add(const at::Tensor& features);
  Statistics finish(std::string features_hash) const;

 private:
  // Sums are taken about the first features' mean, so that a large mean does not swallow the covariance.
  at::Tensor origin_;
  at::Tensor sum_;
  at::Tensor products_;
  int64_t count_ = 0;
};

double frechet_distance(const Statistics& a, const Statistics& b);

/// Whether the file is an .npz with `mu` and `sigma`, as ADM's evaluator and pytorch-fid store them.
bool holds_statistics(const std::filesystem::path& path);
Statistics read_statistics(const std::filesystem::path& path);
/// At least the size of their file.
constexpr int64_t statistics_bytes(int64_t features) { return 4096 + 8 * features * (features + 1); }
void write_statistics(const std::filesystem::path& path, const Statistics& statistics);

}  // namespace ddim
