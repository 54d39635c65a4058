#pragma once

#include <c10/util/ArrayRef.h>

#include "ddim/base/network.h"

namespace ddim {

/// Sizes or strides with one more axis in front, such as a batch's.
inline Shape with_front(int64_t front, c10::IntArrayRef rest) {
  Shape all{front};
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

}  // namespace ddim
