#include "ddim/sampling/rows.h"

#include <ATen/ops/tensor.h>

#include "ddim/base/error.h"

namespace ddim {

at::Tensor Rows::operator()(std::span<const int64_t> rows) const {
  std::vector<int64_t> places(rows.begin(), rows.end());
  for (int64_t& place : places) {
    place = !make_ && array_.size(0) == 1 ? 0 : place + skipped_;
    if (place < 0 || (!make_ && place >= array_.size(0)))
      throw UsageError("an array has no row {}; give a row for each image, or one for all", place);
  }
  const at::Tensor taken = make_                ? make_(places)
                           : places.size() == 1 ? array_.narrow(0, places[0], 1)
                                                : array_.index_select(0, at::tensor(places));
  return taken.scalar_type() == at::kBool ? taken : taken.to(taken.is_floating_point() ? at::kFloat : at::kLong);
}

Rows Rows::after(int64_t count) const {
  Rows rest = *this;
  rest.skipped_ += count;
  return rest;
}

}  // namespace ddim
