#include "ddim/sampling/images.h"

#include <ATen/ops/tensor.h>

#include <numeric>

namespace ddim {

std::vector<int64_t> Images::indices() const {
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

Conditioning Images::conditioning() const {
  if (labels || classes.empty()) return {labels, conditions};
  const Rows in_turn([classes = classes](std::span<const int64_t> indices) { return labels_of(classes, indices); });
  return {in_turn.after(first), conditions};
}

Images Images::part(int64_t offset, int64_t length) const {
  Images part = *this;
  part.first += offset;
  part.count = length;
  for (Rows* rows : {&part.noise, &part.labels, &part.negative.labels, &part.edit.originals})
    *rows = rows->after(offset);
  for (auto* list : {&part.conditions, &part.negative.conditions}) {
    for (Rows& rows : *list) rows = rows.after(offset);
  }
  return part;
}

at::Tensor labels_of(const std::vector<int64_t>& classes, std::span<const int64_t> indices) {
  if (classes.empty()) return {};
  std::vector<int64_t> chosen;
  for (const int64_t index : indices) chosen.push_back(classes[index % std::ssize(classes)]);
  return at::tensor(chosen);
}

}  // namespace ddim
