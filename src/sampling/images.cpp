#include "ddim/sampling/images.h"

#include <ATen/ops/tensor.h>

#include <cmath>
#include <numeric>

#include "ddim/base/error.h"

namespace ddim {
namespace {

void check_guidance(const Training& training, const std::vector<int64_t>& classes, double guidance) {
  if (!std::isfinite(guidance)) throw UsageError("`guidance` must be a number; 1 turns it off");
  if (guidance != 1 && (!training.null_class || classes.empty()))
    throw UsageError("`guidance` needs a model trained with a \"no class\" label; name it with `null_class`");
}

void require_rows(const at::Tensor& array, std::span<const int64_t> indices) {
  if (array.dim() == 0) throw UsageError("an array needs a row for each image, or one for all");
  for (const int64_t index : indices) {
    if (array.size(0) != 1 && (index < 0 || index >= array.size(0)))
      throw UsageError("an array of {} rows has none for image {}; give a row for each, or one for all", array.size(0),
                       index);
  }
}

}  // namespace

void check_images(const Training& training, const Images& images, std::span<const int64_t> indices) {
  const Edit& edit = images.edit;
  check_guidance(training, images.classes, images.guidance);
  check_guidance(training, edit.source_classes, edit.source_guidance);
  for (const at::Tensor& condition : images.conditions) require_rows(condition, indices);
  if (!edit.originals && (edit.mask.defined() || !edit.inversion.empty() || edit.alpha_bar != 1))
    throw UsageError("an edit needs originals");
  if (!edit.inversion.empty() && edit.source_classes.empty() != images.classes.empty())
    throw UsageError("an inversion needs source classes if the model takes a label, and none if it does not");
}

std::vector<int64_t> Images::indices() const {
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

Rows rows_of(at::Tensor array) {
  return [array = std::move(array)](std::span<const int64_t> indices) {
    require_rows(array, indices);
    const at::Tensor rows =
        array.index_select(0, at::tensor(at::IntArrayRef(indices.data(), indices.size())).clamp_max(array.size(0) - 1));
    return rows.scalar_type() == at::kBool ? rows : rows.to(rows.is_floating_point() ? at::kFloat : at::kLong);
  };
}

at::Tensor labels_of(const std::vector<int64_t>& classes, std::span<const int64_t> indices) {
  if (classes.empty()) return {};
  std::vector<int64_t> chosen;
  for (const int64_t index : indices) chosen.push_back(classes[index % std::ssize(classes)]);
  return at::tensor(chosen);
}

}  // namespace ddim
