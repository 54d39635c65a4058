#include "commands/quality/statistics.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/zeros.h>

#include "base/finite.h"
#include "io/file.h"
#include "io/json.h"
#include "io/npz.h"

namespace ddim {
namespace {

constexpr int kFormat = 1;

// R with R R' equal to the covariance.
at::Tensor root_of(const at::Tensor& covariance) {
  const auto [values, vectors] = at::linalg_eigh(covariance);
  return vectors.mul(values.clamp_min(0).sqrt());
}

}  // namespace

void StatisticsBuilder::add(const at::Tensor& features) {
  const int64_t size = features.size(1);
  if (count_ == 0) {
    origin_ = features.mean(0, false, at::kDouble);
    sum_ = at::zeros({size}, at::kDouble);
    products_ = at::zeros({size, size}, at::kDouble);
  }
  const at::Tensor moved = features.to(at::kDouble).sub(origin_);
  sum_.add_(moved.sum(0));
  products_.addmm_(moved.t(), moved);
  count_ += features.size(0);
}

Statistics StatisticsBuilder::finish(std::string features_hash) const {
  if (count_ < 2) throw Error("a Frechet distance needs at least two pictures, and a sound one thousands");
  const at::Tensor offset = sum_.div(count_);
  return {origin_.add(offset), products_.sub(sum_.outer(offset)).div(count_ - 1), count_, std::move(features_hash)};
}

// The trace of the root of A B is the sum of the singular values of Ra' Rb, which stays real and loses no digits.
double frechet_distance(const Statistics& a, const Statistics& b) {
  if (a.mean.numel() != b.mean.numel()) {
    throw Error("the two sets have {} and {} features; use the same `features` for both", a.mean.numel(),
                b.mean.numel());
  }
  const at::Tensor shared = at::linalg_svdvals(root_of(a.covariance).t().mm(root_of(b.covariance))).sum();
  return std::max(a.mean.sub(b.mean)
                      .square()
                      .sum()
                      .add(a.covariance.trace())
                      .add(b.covariance.trace())
                      .sub(shared, 2)
                      .item<double>(),
                  0.0);
}

bool holds_statistics(const std::filesystem::path& path) {
  return lower_extension(path) == ".npz" && NpzReader(path).has("mu");
}

Statistics read_statistics(const std::filesystem::path& path) {
  const NpzReader archive(path);
  Statistics statistics{archive.read("mu").to(at::kDouble), archive.read("sigma").to(at::kDouble)};
  const int64_t size = statistics.mean.numel();
  if (statistics.mean.dim() != 1 || statistics.covariance.sizes() != at::IntArrayRef{size, size} ||
      !all_finite(statistics.mean) || !all_finite(statistics.covariance)) {
    throw Error("{} needs a finite mu of D values and sigma of D x D", path.string());
  }
  if (!archive.has("ddim")) return statistics;
  const Json record = parse_json(bytes_of(archive.read("ddim").contiguous()), path.string());
  within(path.string(), [&] {
    check_format(record, kFormat);
    statistics.count = field<int64_t>(record, "count");
    statistics.features_hash = field<std::string>(record, "features_hash");
  });
  return statistics;
}

void write_statistics(const std::filesystem::path& path, const Statistics& statistics) {
  std::string record =
      dump_json({{"format", kFormat}, {"count", statistics.count}, {"features_hash", statistics.features_hash}});
  write_npz(path, {{"mu", statistics.mean},
                   {"sigma", statistics.covariance},
                   {"ddim", at::from_blob(record.data(), {std::ssize(record)}, at::kByte)}});
}

}  // namespace ddim
