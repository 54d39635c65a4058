#pragma once

#include "ddim/base/network.h"
#include "io/json.h"

namespace ddim::diffusers {

enum class TimeEmbedding { kPositional, kLearned, kFourier };
enum class ClassEmbedding { kNone, kTable, kTimestep, kIdentity };

/// The blocks at one size, going down or up.
struct Level {
  bool attention;
  /// Whether a ResNet block changes the size, or else a convolution.
  bool resnet_resamples;
};

/// The config of a `UNet2DModel`.
struct UNetConfig {
  /// Height and width, or empty.
  Shape sample_size;
  int64_t in_channels;
  int64_t out_channels;
  bool center_input;
  Shape widths;
  int64_t layers_per_block;
  std::vector<Level> down;
  std::vector<Level> up;
  int64_t downsample_padding;
  at::Tensor (*activation)(const at::Tensor&);
  int64_t groups;
  double eps;
  bool scale_shift;
  /// Zero for one head.
  int64_t head_width;

  bool has_middle;
  bool middle_attention;
  /// Zero for no norm.
  int64_t middle_attention_groups;
  double middle_divisor;

  TimeEmbedding time_embedding;
  int64_t time_width;
  int64_t learned_timesteps;
  double frequency_shift;
  bool cosines_first;
  ClassEmbedding class_embedding;
  int64_t class_count;
};

/// Refuses, by name, any field or value that is not implemented.
UNetConfig unet_config_from_json(const Json& json);

}  // namespace ddim::diffusers
