#pragma once

#include "backends/cuda/routine.h"

namespace ddim::cuda {

/// The fusions that the device's kernels can run on such maps.
void fuse(graph::Graph& graph, at::Device device, at::ScalarType storage);

/// A graph made ready for batches on a device. Its inputs are there too, and one that is not read may be undefined.
class Program {
 public:
  /// Takes a simplified and fused graph. Its preludes stay in float32.
  Program(const graph::Graph& graph, at::Device device, at::ScalarType storage);

  const graph::Graph& graph() const { return by_image_.graph(); }
  /// Whether the work by request reads that input, and whether the work at each call does.
  bool request_reads(int input) const { return by_request_.routine.reads(input); }
  bool call_reads(int input) const { return by_step_.routine.reads(input) || by_image_.reads(input); }

  Values run_request(const std::vector<at::Tensor>& inputs, int64_t images) const;

  /// The answers, in float32. The work by step is done for each image: that is little for a GPU, and leaves the host
  /// nothing to look up. `started` hears of that as an absent node, and then of each other node.
  at::Tensor run_call(const std::vector<at::Tensor>& inputs, Values by_request, int64_t images,
                      const std::function<void(graph::Value)>& started = {}) const;

 private:
  struct Prelude {
    Values run(const std::vector<at::Tensor>& inputs, int64_t images) const;

    Routine routine;
    std::vector<graph::Value> values;
  };
  static Prelude prelude_of(const graph::Graph& graph, graph::Varies rate, at::Device device);

  Prelude by_step_;
  Prelude by_request_;
  Routine by_image_;
};

}  // namespace ddim::cuda
