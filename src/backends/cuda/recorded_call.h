#pragma once

#include "backends/cuda/program.h"

namespace ddim::cuda {

/// What stays the same over the calls for one batch of images.
struct Binding {
  /// The inputs from this one on.
  size_t first_fixed;
  Values by_request;
};

/// A program's call, recorded once for a number of images and then replayed. Its inputs are copied into buffers that
/// never move. A program that has to ask the host along the way cannot be recorded, and is started anew each time.
class RecordedCall {
 public:
  /// Sizes that differ a little share a recording. It depends on the count alone, and so does the rounding.
  static int64_t capacity_for(int64_t images);

  /// The program must outlive it. It waits for the device.
  RecordedCall(const Program& program, at::Device device, const std::vector<at::Tensor>& inputs,
               const Binding& binding);

  int64_t capacity() const { return capacity_; }
  bool is_recorded() const { return is_recorded_; }

  /// Inputs may be on the host.
  at::Tensor operator()(const std::vector<at::Tensor>& inputs, const std::shared_ptr<const Binding>& binding);

 private:
  int64_t capacity_;
  bool is_recorded_ = false;
  std::vector<at::Tensor> inputs_;
  Values by_request_;
  // Whose fixed inputs the buffers hold.
  std::weak_ptr<const Binding> loaded_;
  at::Tensor answers_;
  std::function<void()> replay_;
};

}  // namespace ddim::cuda
