#include "models/diffusers/unet.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>

#include "models/diffusers/blocks.h"

namespace ddim::diffusers {
namespace {

using at::Tensor;

// The network as a list of stages, which leave values on a stack on the way down and take them on the way up.
class UNet {
 public:
  UNet(const UNetConfig& config, Weights& weights) : config_(config) {
    const Blocks make{config, weights};
    first_ = make.convolution("conv_in", config.in_channels, config.widths[0]);
    embed_ = make.time_embedding();
    Shape skips{config.widths[0]};
    add_way_down(make, skips);
    if (config.has_middle) add_middle(make);
    add_way_up(make, skips);
    last_norm_ = make.norm("conv_norm_out", config.widths[0], config.groups);
    last_ = make.convolution("conv_out", config.widths[0], config.out_channels);
  }

  Tensor operator()(const std::vector<Tensor>& inputs) const {
    const Tensor& t = inputs[1];
    const Tensor time = embed_(t, inputs.size() > 2 ? inputs[2] : Tensor());
    Tensor h = first_(config_.center_input ? inputs[0].mul(2).sub(1) : inputs[0]);
    std::vector<Tensor> skips{h};
    for (const Stage& stage : stages_) {
      if (stage.joins_skip) {
        h = at::cat({h, skips.back()}, 1);
        skips.pop_back();
      }
      h = stage.block(h, time);
      if (stage.leaves_skip) skips.push_back(h);
    }
    h = last_(at::silu(last_norm_(h)));
    return config_.time_embedding == TimeEmbedding::kFourier ? h.div(t.to(at::kFloat).view({-1, 1, 1, 1})) : h;
  }

 private:
  struct Stage {
    Block block;
    bool joins_skip = false;
    bool leaves_skip = false;
  };

  void add_way_down(const Blocks& make, Shape& skips) {
    const auto leave_skip = [&](int64_t width) {
      stages_.back().leaves_skip = true;
      skips.push_back(width);
    };
    for (size_t i = 0; i < config_.down.size(); ++i) {
      const std::string name = fmt::format("down_blocks.{}", i);
      const int64_t width = config_.widths[i];
      for (int64_t j = 0; j < config_.layers_per_block; ++j) {
        stages_.push_back({make.resnet(fmt::format("{}.resnets.{}", name, j), skips.back(), width)});
        if (config_.down[i].attention)
          stages_.push_back({make.attention(fmt::format("{}.attentions.{}", name, j), width, config_.groups)});
        leave_skip(width);
      }
      if (i + 1 == config_.down.size()) break;
      stages_.push_back({make.downsampler(name + ".downsamplers.0", width, config_.down[i])});
      leave_skip(width);
    }
  }

  void add_middle(const Blocks& make) {
    const int64_t width = config_.widths.back();
    stages_.push_back({make.resnet("mid_block.resnets.0", width, width, config_.middle_divisor)});
    if (config_.middle_attention) {
      stages_.push_back(
          {make.attention("mid_block.attentions.0", width, config_.middle_attention_groups, config_.middle_divisor)});
    }
    stages_.push_back({make.resnet("mid_block.resnets.1", width, width, config_.middle_divisor)});
  }

  void add_way_up(const Blocks& make, Shape& skips) {
    int64_t channels = config_.widths.back();
    for (size_t i = 0; i < config_.up.size(); ++i) {
      const std::string name = fmt::format("up_blocks.{}", i);
      const int64_t width = config_.widths[config_.widths.size() - 1 - i];
      for (int64_t j = 0; j <= config_.layers_per_block; ++j) {
        stages_.push_back({.block = make.resnet(fmt::format("{}.resnets.{}", name, j), channels + skips.back(), width),
                           .joins_skip = true});
        skips.pop_back();
        channels = width;
        if (config_.up[i].attention)
          stages_.push_back({make.attention(fmt::format("{}.attentions.{}", name, j), width, config_.groups)});
      }
      if (i + 1 < config_.up.size()) stages_.push_back({make.upsampler(name + ".upsamplers.0", width, config_.up[i])});
    }
  }

  UNetConfig config_;
  Layer first_;
  Block embed_;
  std::vector<Stage> stages_;
  Layer last_norm_;
  Layer last_;
};

}  // namespace

Module build_unet(const UNetConfig& config, Weights& weights) {
  const auto moved_to = [config, untaken = weights](at::Device device) {
    Weights there = untaken;
    there.device = device;
    return build_unet(config, there);
  };
  const Network forward = [unet = std::make_shared<const UNet>(config, weights)](const std::vector<Tensor>& inputs) {
    return (*unet)(inputs);
  };
  const int inputs = config.class_embedding == ClassEmbedding::kNone ? 2 : 3;
  return {.forward = forward,
          .optimize = [copy = forward] { return copy; },
          .min_inputs = inputs,
          .max_inputs = inputs,
          .moved_to = moved_to};
}

}  // namespace ddim::diffusers
