#include "models/diffusers/unet_config.h"

#include <ATen/ops/gelu.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/relu.h>
#include <ATen/ops/silu.h>

namespace ddim::diffusers {
namespace {

constexpr int64_t kMaxSize = 1 << 20;
constexpr size_t kMaxLevels = 16;
constexpr std::string_view kExportAdvice = "export the model with scripts/export.py";

int64_t size_field(const Json& json, const char* key, int64_t fallback) {
  const auto size = field(json, key, fallback);
  if (has_field(json, key) && (size < 1 || size > kMaxSize)) throw Error("\"{}\" cannot be {}", key, size);
  return size;
}

bool is_null(const Json& json, const char* key) { return json.contains(key) && json[key].is_null(); }

Shape sample_size_of(const Json& json) {
  if (!has_field(json, "sample_size")) return {};
  if (!json["sample_size"].is_array())
    return {field<int64_t>(json, "sample_size"), field<int64_t>(json, "sample_size")};
  const auto [height, width] = field<std::array<int64_t, 2>>(json, "sample_size");
  return {height, width};
}

// `direction` is "Down" or "Up".
std::vector<Level> levels_of(const Json& json, const char* types_key, const char* resampler_key,
                             std::string_view direction) {
  const std::string plain = fmt::format("{}Block2D", direction);
  std::vector<std::string> types(4, "Attn" + plain);
  (direction == "Down" ? types.front() : types.back()) = plain;
  const bool resnet = choice_field<bool>(json, resampler_key, {{"conv", false}, {"resnet", true}});
  std::vector<Level> levels;
  for (std::string_view type : field(json, types_key, types)) {
    if (type.starts_with("UNetRes")) type.remove_prefix(std::string_view("UNetRes").size());
    if (type == plain || type == fmt::format("Resnet{}sampleBlock2D", direction)) {
      levels.push_back({.attention = false, .resnet_resamples = type != plain});
    } else if (type == "Attn" + plain) {
      levels.push_back({.attention = true, .resnet_resamples = resnet});
    } else {
      throw Error("\"{}\" has {:.60}, which is not implemented; {}", types_key, type, kExportAdvice);
    }
  }
  return levels;
}

ClassEmbedding class_embedding_of(const Json& json) {
  if (!has_field(json, "class_embed_type"))
    return has_field(json, "num_class_embeds") ? ClassEmbedding::kTable : ClassEmbedding::kNone;
  return choice_field<ClassEmbedding>(
      json, "class_embed_type", {{"timestep", ClassEmbedding::kTimestep}, {"identity", ClassEmbedding::kIdentity}});
}

}  // namespace

UNetConfig unet_config_from_json(const Json& json) {
  if (const auto kind = field<std::string>(json, "_class_name", "UNet2DModel"); kind != "UNet2DModel") {
    throw Error("{:.60} is not implemented, only UNet2DModel; {}", kind, kExportAdvice);
  }
  refuse_unknown_fields(
      json,
      {"sample_size", "in_channels", "out_channels", "center_input_sample", "time_embedding_type", "time_embedding_dim",
       "freq_shift", "flip_sin_to_cos", "down_block_types", "mid_block_type", "up_block_types", "block_out_channels",
       "layers_per_block", "mid_block_scale_factor", "downsample_padding", "downsample_type", "upsample_type",
       "dropout", "act_fn", "attention_head_dim", "norm_num_groups", "attn_norm_num_groups", "norm_eps",
       "resnet_time_scale_shift", "add_attention", "class_embed_type", "num_class_embeds", "num_train_timesteps",
       // How an average of the weights was kept, which EMAModel saves beside them.
       "decay", "min_decay", "optimization_step", "update_after_step", "use_ema_warmup", "inv_gamma", "power"});
  if (is_null(json, "norm_num_groups")) throw Error("\"norm_num_groups\" cannot be null");

  UNetConfig config{};
  config.sample_size = sample_size_of(json);
  config.in_channels = size_field(json, "in_channels", 3);
  config.out_channels = size_field(json, "out_channels", 3);
  config.center_input = field(json, "center_input_sample", false);
  config.widths = field(json, "block_out_channels", Shape{224, 448, 672, 896});
  config.layers_per_block = size_field(json, "layers_per_block", 2);
  config.down = levels_of(json, "down_block_types", "downsample_type", "Down");
  config.up = levels_of(json, "up_block_types", "upsample_type", "Up");
  if (config.widths.empty() || config.widths.size() > kMaxLevels || config.down.size() != config.widths.size() ||
      config.up.size() != config.widths.size() ||
      std::ranges::any_of(config.widths, [](int64_t width) { return width < 1 || width > kMaxSize; })) {
    throw Error("\"block_out_channels\" needs 1 to {} widths, and as many down and up block types", kMaxLevels);
  }
  config.downsample_padding = field<uint8_t>(json, "downsample_padding", 1);
  config.activation =
      choice_field<decltype(config.activation)>(json, "act_fn",
                                                {{"silu", at::silu},
                                                 {"swish", at::silu},
                                                 {"mish", at::mish},
                                                 {"relu", at::relu},
                                                 {"gelu", [](const at::Tensor& x) { return at::gelu(x); }}});
  config.groups = size_field(json, "norm_num_groups", 32);
  config.eps = field(json, "norm_eps", 1e-5);
  config.scale_shift = choice_field<bool>(json, "resnet_time_scale_shift", {{"default", false}, {"scale_shift", true}});
  config.head_width = is_null(json, "attention_head_dim") ? 0 : size_field(json, "attention_head_dim", 8);

  config.has_middle =
      !is_null(json, "mid_block_type") && choice_field<bool>(json, "mid_block_type", {{"UNetMidBlock2D", true}});
  config.middle_attention = field(json, "add_attention", true);
  config.middle_attention_groups = size_field(json, "attn_norm_num_groups", config.scale_shift ? 0 : config.groups);
  config.middle_divisor = field(json, "mid_block_scale_factor", 1.0);

  config.time_embedding = choice_field<TimeEmbedding>(json, "time_embedding_type",
                                                      {{"positional", TimeEmbedding::kPositional},
                                                       {"learned", TimeEmbedding::kLearned},
                                                       {"fourier", TimeEmbedding::kFourier}});
  config.time_width = size_field(json, "time_embedding_dim", 4 * config.widths[0]);
  config.learned_timesteps = size_field(json, "num_train_timesteps", 0);
  config.frequency_shift = field(json, "freq_shift", 0.0);
  config.cosines_first = field(json, "flip_sin_to_cos", true);
  config.class_embedding = class_embedding_of(json);
  config.class_count = size_field(json, "num_class_embeds", 0);
  return config;
}

}  // namespace ddim::diffusers
