#pragma once

#include "backends/cpu/program.h"

namespace ddim::cpu {

/// A task that hands the node to ATen. An operand with no slot is a constant.
Layer aten_layer(const graph::Node& node, const std::vector<std::variant<at::Tensor, Slot>>& operands,
                 const Slot& result);

}  // namespace ddim::cpu
