#pragma once

#include "models/diffusers/unet_config.h"
#include "models/diffusers/weights.h"

namespace ddim::diffusers {

using Layer = std::function<at::Tensor(const at::Tensor& x)>;
using Block = std::function<at::Tensor(const at::Tensor& x, const at::Tensor& time)>;

/// Makes the parts of a U-Net from the weights under a name.
struct Blocks {
  const UNetConfig& config;
  Weights& weights;

  Layer linear(const std::string& name, int64_t inputs, int64_t outputs) const;
  Layer convolution(const std::string& name, int64_t inputs, int64_t outputs, int64_t taps = 3, int64_t stride = 1,
                    std::optional<int64_t> padding = {}) const;
  Layer norm(const std::string& name, int64_t channels, int64_t groups) const;

  /// `resample`, if given, changes the size of both paths.
  Block resnet(const std::string& name, int64_t inputs, int64_t outputs, double divisor = 1,
               const Layer& resample = {}) const;
  /// With no norm if `groups` is zero.
  Block attention(const std::string& name, int64_t channels, int64_t groups, double divisor = 1) const;
  Block downsampler(const std::string& name, int64_t channels, Level level) const;
  Block upsampler(const std::string& name, int64_t channels, Level level) const;

  /// From the timestep and, if there is one, the label.
  Block time_embedding() const;
};

}  // namespace ddim::diffusers
