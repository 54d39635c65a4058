#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "backends/cuda/kernels/launch.h"

// The kernels, on tensors. A map here is images x height x width x channels, laid out as `is_map` demands. Values for
// each channel are float32, images x channels with the channels side by side, or undefined.
namespace ddim::cuda {

/// Whether its channels lie side by side and its pixels evenly.
bool is_map(const at::Tensor& tensor);

/// Whether a map allows 16-byte accesses.
bool is_wide(const at::Tensor& map);

struct Ending {
  at::Tensor bias{};
  at::Tensor residual{};
  float residual_gain = 1;
  /// Whether `from` holds the four phases of an upsampled result.
  bool upsampled = false;
  bool takes_moments = false;
};

/// Writes `to`, which may be `from` and may have fewer channels. Returns its moments, if they are asked for.
at::Tensor finish(const at::Tensor& from, const Ending& ending, const at::Tensor& to);

at::Tensor moments_of(const at::Tensor& map);

struct Reading {
  /// Up to `kMaxParts` maps of one type and size.
  std::vector<at::Tensor> parts;
  /// Of each part, for a norm over groups.
  std::vector<at::Tensor> moments{};
  graph::Norm norm{};
  at::Tensor scale{};
  at::Tensor shift{};
  graph::Activation activation{};
};

/// For a norm over groups: what each image's channels are multiplied by, and then what is added to them.
at::Tensor group_scales(const Reading& reading);

/// A contiguous map with `channels`, of which those beyond the parts' are zero, and with the window's padding.
at::Tensor prepare(const Reading& reading, int64_t channels, const graph::Window& padding = {});

}  // namespace ddim::cuda
