#pragma once

#include <map>

#include "graph/passes/match.h"

namespace ddim::graph {

/// A call on float tensors, and the means to say it in the graph's own operators.
struct Site {
  const Node& node;
  /// The node's inputs, without the buffer of an `out=` form.
  std::vector<Value> operands;
  Arguments arguments;
  Builder& build;

  Value first() const { return operands[0]; }
};

/// For an ATen operator's name, what rewrites it. A rewrite returns `kAbsent` to leave the call as it is.
using Spellings = std::map<std::string, std::function<Value(const Site&)>>;

Spellings pointwise_spellings();
Spellings norm_spellings();
/// Joining, padding, upsampling, pooling and shuffling.
Spellings resizing_spellings();
Spellings convolution_spellings();
Spellings product_spellings();

}  // namespace ddim::graph
