#pragma once

#include <string>

namespace ddim {

/// What a record keeps of a model or another file.
struct Identity {
  /// With no private path in it.
  std::string name{};
  std::string hash{};
};

}  // namespace ddim
