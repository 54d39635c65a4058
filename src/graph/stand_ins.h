#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>

#include "graph/layout.h"

// A capture needs the shapes of a network's results, and not their values. Once one has noted them, another of the same
// network on the same inputs can do without the arithmetic.
namespace ddim::graph {

/// The layouts of the large, new float32 results of operators, by their number in the order of calls.
using Footprints = std::map<int64_t, Layout>;

std::string to_text(const Footprints& footprints);
Footprints footprints_from(const std::string& text);

/// While it lives, this thread's operators can be skipped.
class StandIns {
 public:
  /// The operator that is starting will only return memory laid out so.
  static void replace_next(const Layout& layout);

  StandIns();
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns();

 private:
  c10::impl::IncludeDispatchKeyGuard listening_;
};

}  // namespace ddim::graph
