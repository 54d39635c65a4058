#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace ddim::graph {

/// While a network runs, this knows which value of the graph each of its tensors holds, through views and in-place
/// writes. It keeps no tensor's data alive.
class TensorLedger {
 public:
  explicit TensorLedger(Graph& graph) : graph_(graph) {}

  /// Whether an input decides anything that the tensor's memory holds, or where in that memory the tensor lies.
  bool varies(const at::Tensor& tensor);
  Value value_of(const at::Tensor& tensor);

  /// The tensor has memory of its own that was not there before. `value` is absent for a constant.
  void note_created(const at::Tensor& tensor, Value value);
  /// The tensor is a view of memory that was there before.
  void note_view(const at::Tensor& tensor, Value value);
  /// The tensor is a view whose place depends on an input, as `table.narrow(0, t[0], 1)` is.
  void note_moving_view(const at::Tensor& tensor, Value value);
  bool moves(const at::Tensor& tensor) const;
  /// Call before an operator writes to the tensor; `varying` says whether what it writes depends on an input.
  void prepare_write(const at::Tensor& tensor, bool varying);
  void note_written(const at::Tensor& tensor, Value value);

 private:
  // The weak pointers stop a freed object's address from being used again.
  struct Memory {
    c10::weak_intrusive_ptr<c10::StorageImpl> pin;
    bool created_in_this_run = false;
    std::vector<std::pair<Value, Layout>> writes{};
    size_t constant_writes = 0;
    std::vector<Layout> moving_views{};

    size_t version() const { return writes.size() + constant_writes; }
  };
  struct Known {
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> pin;
    Value value;
    size_t version;
    bool moves = false;
  };

  Memory& memory_of(const at::Tensor& tensor);
  Value add_constant(const at::Tensor& tensor);
  Value replay_writes(const at::Tensor& tensor);

  Graph& graph_;
  std::unordered_map<const c10::StorageImpl*, Memory> memories_;
  std::unordered_map<const c10::TensorImpl*, Known> tensors_;
};

}  // namespace ddim::graph
