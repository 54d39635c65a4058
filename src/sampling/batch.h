#pragma once

#include "ddim/sampling/images.h"
#include "sampling/noise.h"

namespace ddim {

/// The denoising network of x and t, given its other inputs.
using Bind = std::function<Network(const std::vector<at::Tensor>& conditioning)>;

/// Takes a few images of a request from their noise or originals to their last step.
class Batch {
 public:
  /// All must outlive it. `count_calls` hears of the calls that each image has had or skipped since it last heard.
  Batch(const Training& training, const Images& images, std::span<const int64_t> indices, at::Device device,
        const Bind& bind, const std::function<void(size_t)>& count_calls);

  /// The state stays on the device from the first step to the last. The result is on the host.
  at::Tensor sample(const Plan& plan, const Watcher& watch);

 private:
  std::vector<at::Tensor> inputs_of(const Conditioning& conditioning) const;
  Denoiser denoiser_for(const Conditioning& conditioning, double guidance) const;
  at::Tensor samples_from(const Rows& rows) const;
  at::Tensor follow(const Plan& plan, const at::Tensor& start, const Denoiser& denoise, const Watcher& watch);

  const Training& training_;
  const Images& images_;
  std::span<const int64_t> indices_;
  at::Device device_;
  const Bind& bind_;
  const std::function<void(size_t)>& count_calls_;
  std::vector<int64_t> rows_;
  ImageNoise noise_;
};

}  // namespace ddim
