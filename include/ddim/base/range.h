#pragma once

namespace ddim {

struct Range {
  double low = -1;
  double high = 1;
};

}  // namespace ddim
