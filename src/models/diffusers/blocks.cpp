#include "models/diffusers/blocks.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/upsample_nearest2d.h>

#include <cmath>
#include <numbers>

namespace ddim::diffusers {
namespace {

using at::Tensor;

Tensor doubled(const Tensor& x) { return at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)}); }

Tensor halved(const Tensor& x) { return at::avg_pool2d(x, 2); }

Tensor divided(const Tensor& x, double divisor) { return divisor == 1 ? x : x.div(divisor); }

Layer table(const Tensor& rows) {
  return [rows](const Tensor& indices) { return at::embedding(rows, indices.to(at::kLong)); };
}

// The operations are in diffusers' order, since a rounding of the frequency is multiplied by the timestep.
Layer time_projection(const UNetConfig& config, Weights& weights) {
  const int64_t width = config.widths[0];
  if (config.time_embedding == TimeEmbedding::kLearned)
    return table(weights.take("time_proj.weight", {config.learned_timesteps, width}));
  if (config.time_embedding == TimeEmbedding::kFourier) {
    return [frequencies = weights.take("time_proj.weight", {width})](const Tensor& t) {
      const Tensor angles = t.log().unsqueeze(1).mul(frequencies).mul(2).mul(std::numbers::pi);
      return at::cat({angles.sin(), angles.cos()}, 1);
    };
  }
  const int64_t half = width / 2;
  const Tensor frequencies = at::arange(half, at::kFloat)
                                 .mul(-std::log(10000))
                                 .div(static_cast<double>(half) - config.frequency_shift)
                                 .exp()
                                 .to(weights.device);
  return [=, cosines_first = config.cosines_first](const Tensor& t) {
    const Tensor angles = t.to(at::kFloat).unsqueeze(1).mul(frequencies);
    const Tensor waves =
        cosines_first ? at::cat({angles.cos(), angles.sin()}, 1) : at::cat({angles.sin(), angles.cos()}, 1);
    return width % 2 == 0 ? waves : at::constant_pad_nd(waves, {0, 1});
  };
}

}  // namespace

Layer Blocks::linear(const std::string& name, int64_t inputs, int64_t outputs) const {
  const Tensor weight = weights.take(name + ".weight", {outputs, inputs});
  const Tensor bias = weights.take(name + ".bias", {outputs});
  return [=](const Tensor& x) { return at::linear(x, weight, bias); };
}

Layer Blocks::convolution(const std::string& name, int64_t inputs, int64_t outputs, int64_t taps, int64_t stride,
                          std::optional<int64_t> padding) const {
  const Tensor weight = weights.take(name + ".weight", {outputs, inputs, taps, taps});
  const Tensor bias = weights.take(name + ".bias", {outputs});
  return [=](const Tensor& x) { return at::conv2d(x, weight, bias, stride, padding.value_or(taps / 2)); };
}

Layer Blocks::norm(const std::string& name, int64_t channels, int64_t groups) const {
  const Tensor weight = weights.take(name + ".weight", {channels});
  const Tensor bias = weights.take(name + ".bias", {channels});
  return [=, eps = config.eps](const Tensor& x) { return at::group_norm(x, groups, weight, bias, eps); };
}

Block Blocks::resnet(const std::string& name, int64_t inputs, int64_t outputs, double divisor,
                     const Layer& resample) const {
  const Layer norm1 = norm(name + ".norm1", inputs, config.groups);
  const Layer conv1 = convolution(name + ".conv1", inputs, outputs);
  const Layer from_time =
      linear(name + ".time_emb_proj", config.time_width, config.scale_shift ? 2 * outputs : outputs);
  const Layer norm2 = norm(name + ".norm2", outputs, config.groups);
  const Layer conv2 = convolution(name + ".conv2", outputs, outputs);
  const Layer shortcut = inputs != outputs ? convolution(name + ".conv_shortcut", inputs, outputs, 1) : resample;
  return [=, activate = config.activation, scale_shift = config.scale_shift](const Tensor& x, const Tensor& time) {
    Tensor h = activate(norm1(x));
    h = conv1(resample ? resample(h) : h);
    const Tensor timed = from_time(activate(time)).unsqueeze(2).unsqueeze(3);
    h = scale_shift ? norm2(h).mul(timed.narrow(1, 0, outputs).add(1)).add(timed.narrow(1, outputs, outputs))
                    : norm2(h.add(timed));
    const Tensor skipped = shortcut ? shortcut(x) : x;
    return divided(skipped.add(conv2(activate(h))), divisor);
  };
}

Block Blocks::attention(const std::string& name, int64_t channels, int64_t groups, double divisor) const {
  const int64_t head_width = config.head_width > 0 ? config.head_width : channels;
  const int64_t inner = channels / head_width * head_width;
  const Layer normalise = groups > 0 ? norm(name + ".group_norm", channels, groups) : Layer{};
  const std::array projections{linear(name + ".to_q", channels, inner), linear(name + ".to_k", channels, inner),
                               linear(name + ".to_v", channels, inner)};
  const Layer project_out = linear(name + ".to_out.0", inner, channels);
  return [=](const Tensor& x, const Tensor&) {
    const Tensor pixels = (normalise ? normalise(x) : x).flatten(2).transpose(1, 2);
    const auto heads = [&](size_t i) { return projections[i](pixels).unflatten(2, {-1, head_width}).transpose(1, 2); };
    const Tensor blend = at::scaled_dot_product_attention(heads(0), heads(1), heads(2)).transpose(1, 2).flatten(2);
    return divided(project_out(blend).transpose(1, 2).reshape(x.sizes()).add(x), divisor);
  };
}

Block Blocks::downsampler(const std::string& name, int64_t channels, Level level) const {
  if (level.resnet_resamples) return resnet(name, channels, channels, 1, halved);
  const Layer strided = convolution(name + ".conv", channels, channels, 3, 2, config.downsample_padding);
  return [=, pad_after = config.downsample_padding == 0](const Tensor& x, const Tensor&) {
    return strided(pad_after ? at::constant_pad_nd(x, {0, 1, 0, 1}) : x);
  };
}

Block Blocks::upsampler(const std::string& name, int64_t channels, Level level) const {
  if (level.resnet_resamples) return resnet(name, channels, channels, 1, doubled);
  return [smooth = convolution(name + ".conv", channels, channels)](const Tensor& x, const Tensor&) {
    return smooth(doubled(x));
  };
}

Block Blocks::time_embedding() const {
  const Layer project = time_projection(config, weights);
  const auto embedding = [&](const std::string& name) -> Layer {
    const int64_t inputs = config.widths[0] * (config.time_embedding == TimeEmbedding::kFourier ? 2 : 1);
    const Layer first = linear(name + ".linear_1", inputs, config.time_width);
    const Layer second = linear(name + ".linear_2", config.time_width, config.time_width);
    return [=](const Tensor& t) { return second(at::silu(first(project(t)))); };
  };
  const Layer of_time = embedding("time_embedding");
  Layer of_label;
  if (config.class_embedding == ClassEmbedding::kTable)
    of_label = table(weights.take("class_embedding.weight", {config.class_count, config.time_width}));
  if (config.class_embedding == ClassEmbedding::kTimestep) of_label = embedding("class_embedding");
  if (config.class_embedding == ClassEmbedding::kIdentity) {
    of_label = [width = config.time_width](const Tensor& label) {
      if (label.dim() != 2 || label.size(1) != width)
        throw Error("its label is a vector; give an N x {} array with `conditions`", width);
      return label;
    };
  }
  return [=](const Tensor& t, const Tensor& label) { return of_label ? of_time(t).add(of_label(label)) : of_time(t); };
}

}  // namespace ddim::diffusers
