#pragma once

namespace torch::jit {
struct Node;
}

namespace ddim {

/// A trace freezes in the mode that it was made in. This turns off dropout, and makes a norm that has stored
/// statistics use them, as `eval()` would have. Returns whether it changed the node.
bool leave_training_mode(torch::jit::Node& node);

/// Whether the node is a batch norm that has nothing but the batch's own statistics.
bool normalises_by_batch(torch::jit::Node& node);

}  // namespace ddim
