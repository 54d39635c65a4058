#include "graph/cases.h"

#include <cmath>

#include "graph/capture.h"

namespace ddim {
namespace {

using at::Tensor;
using Ints = at::IntArrayRef;

Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return at::conv2d(x, weight, bias, 1, weight.size(2) / 2);
}

Tensor per_channel(const Tensor& t, const Tensor& vector) {
  return at::sin(t.unsqueeze(1) * vector).unsqueeze(2).unsqueeze(3);
}

// With channels in multiples of 8, which a GPU's fusions ask for.
void add_residual_cases(std::vector<Case>& cases) {
  const Tensor w = weights({24, 16, 3, 3});
  const Tensor joined = weights({24, 40, 1, 1});
  const Tensor a = at::randn({24});
  const std::array projections{weights({16, 16}), weights({16, 16}), weights({16, 16}), weights({16, 16})};
  const auto add = [&](const char* name, const auto& forward) { cases.push_back({name, {16, 6, 9}, forward}); };
  add("a shortcut", [=](const Tensor& x, const Tensor& t) {
    const Tensor shortcut = conv(at::cat({x, conv(x, w)}, 1), joined, a);
    return (shortcut + (conv(at::silu(x), w, a) + per_channel(t, a))) / 1.5;
  });
  add("a shortcut that comes last", [=](const Tensor& x, const Tensor&) {
    return (conv(at::group_norm(x, 4), w, a) + conv(x, joined.narrow(1, 0, 16))) * 0.7;
  });
  add("attention over tokens", [=](const Tensor& x, const Tensor&) {
    const Tensor tokens = x.flatten(2).mT();
    const Tensor blend =
        at::scaled_dot_product_attention(at::linear(tokens, projections[0], a.narrow(0, 0, 16)),
                                         at::linear(tokens, projections[1]), at::linear(tokens, projections[2]));
    return at::linear(blend, projections[3]).mT().reshape(x.sizes()) + x;
  });
}

void add_block_cases(std::vector<Case>& cases) {
  const Tensor w = weights({20, 20, 3, 3});
  const Tensor wide = weights({20, 40, 3, 3});
  const Tensor a = at::randn({20});
  const Tensor b = at::randn({20});
  const auto add = [&](const char* name, const auto& forward, bool native = true) {
    cases.push_back({name, {20, 9, 7}, forward, native});
  };
  add("norm first", [=](const Tensor& x, const Tensor& t) {
    const Tensor h = conv(at::silu(at::group_norm(x, 5, a, b)), w, b) + per_channel(t, a);
    return (x + conv(at::silu(at::group_norm(h, 4, b, a)), w)) / 1.5;
  });
  add("groups across a concatenation", [=](const Tensor& x, const Tensor&) {
    return conv(at::relu(at::group_norm(at::cat({x, conv(x, w)}, 1), 5)), wide);
  });
  add("a large mean", [=](const Tensor& x, const Tensor&) { return at::group_norm(x + 100, 2); });
  add("scale and shift", [=](const Tensor& x, const Tensor& t) {
    const Tensor h = at::group_norm(x, 1, a, b) * (1 + per_channel(t, a)) - per_channel(t, b);
    return conv(h * at::sigmoid(h), w);
  });
  add("batch norm after", [=](const Tensor& x, const Tensor& t) {
    return conv(at::leaky_relu(at::batch_norm(conv(x, w, a), a, b, b, a.abs() + 1, false, 0.1, 1e-5, false), 0.2) +
                    per_channel(t, b),
                w);
  });
  add("instance norm",
      [=](const Tensor& x, const Tensor&) { return at::instance_norm(x, a, b, {}, {}, true, 0.1, 1e-5, false); });
  add("activations", [=](const Tensor& input, const Tensor&) {
    const Tensor x = input * 4;
    return at::cat({at::gelu(x), at::gelu(x, "tanh"), at::mish(x), x * at::tanh(at::softplus(x)), at::elu(x, 0.7),
                    at::tanh(x), at::sigmoid(x), 1 - x, -x},
                   1);
  });
  add("layer norm by hand", [=](const Tensor& x, const Tensor&) {
    return conv((x - x.mean(1, true)) * (x.var(Ints{1}, false, true) + 1e-2).rsqrt() * a.view({1, -1, 1, 1}), w);
  });
  add("unbiased layer norm by hand", [=](const Tensor& x, const Tensor&) {
    return (x - x.mean(1, true)) / (x.var(Ints{1}, true, true) + 0.5).sqrt();
  });
  add("rms norm by hand", [=](const Tensor& x, const Tensor&) { return x * (x.pow(2).mean(1, true) + 0.1).rsqrt(); });
  add("unit length", [=](const Tensor& x, const Tensor&) {
    return x / at::linalg_vector_norm(x, 2, Ints{1}, true).clamp_min(4.4).expand_as(x);
  });
  add("layer norm and linear on pixels", [=](const Tensor& x, const Tensor&) {
    return at::linear(at::layer_norm(x.permute({0, 2, 3, 1}), {20}, a, b), w.select(3, 0).select(2, 0), a)
        .permute({0, 3, 1, 2});
  });
  add(
      "a gate from the image",
      [=](const Tensor& x, const Tensor&) { return conv(x * at::sigmoid(x.mean({2, 3}, true)), w); }, false);
  add("padding, then a stride", [=](const Tensor& x, const Tensor&) {
    return at::conv2d(at::constant_pad_nd(at::silu(x), {0, 1, 2, 0}), w, b, 2);
  });
  add("upsampling", [=](const Tensor& x, const Tensor&) {
    return conv(at::upsample_nearest2d(at::silu(at::group_norm(x, 2)), {18, 14}), w) +
           at::upsample_nearest2d(x, {18, 14});
  });
  add("upsampling by 3 and 1",
      [=](const Tensor& x, const Tensor&) { return conv(at::upsample_nearest2d(x, {27, 7}), w); });
  add(
      "uneven upsampling",
      [=](const Tensor& x, const Tensor&) { return conv(at::upsample_nearest2d(x, {27, 21}, 3.1, 3.1), w); }, false);
  add("pixel shuffles", [=](const Tensor& x, const Tensor&) {
    return conv(at::pixel_unshuffle(at::relu(at::pixel_shuffle(conv(x, w), 2)), 2), w);
  });
  add("depthwise", [=](const Tensor& x, const Tensor&) {
    const Tensor own = w.flatten(1).narrow(1, 0, 15).reshape({20, 1, 5, 3});
    return at::conv2d(x + at::conv2d(at::gelu(x), own, a, 1, {2, 2}, {1, 2}, 20), own, {}, 2, Ints{0, 0}, 1, 20);
  });
  add("padding alone", [=](const Tensor& x, const Tensor&) { return at::constant_pad_nd(conv(x, w), {2, 1, 0, 3}); });
  add("pooling",
      [=](const Tensor& x, const Tensor&) { return conv(at::avg_pool2d(x, 2), w) + at::max_pool2d(x, 3, 2); });
  add("unshuffling into a convolution", [=](const Tensor& x, const Tensor&) {
    return conv(at::pixel_unshuffle(at::silu(x.slice(2, 0, 9).slice(3, 0, 6)), 3), w.view({20, 180, 1, 1}), b);
  });
  add("a shortcut from a concatenation", [=](const Tensor& x, const Tensor&) {
    const Tensor h = conv(x, wide.transpose(0, 1));
    return conv(at::cat({h, h.relu(), h}, 1), w.flatten(1).narrow(1, 0, 120).reshape({20, 120, 1, 1}));
  });
  add("crops and slices", [=](const Tensor& x, const Tensor&) {
    const std::vector<Tensor> halves = conv(x, wide.transpose(0, 1)).chunk(2, 1);
    return conv((halves[0] * halves[1]).slice(2, 1, 8, 2), w) + conv(halves[1].slice(2, 0, 4).slice(3, 0, 7), w);
  });
  add(
      "unknown operators",
      [=](const Tensor& x, const Tensor& t) {
        return conv(at::where(x > 0, at::roll(conv(x, w), 2, 3), x.cumsum(1)), w) +
               std::get<0>(x.max(1, true)) * t.view({-1, 1, 1, 1});
      },
      false);
  add("results into buffers", [=](const Tensor& x, const Tensor&) {
    Tensor joined = at::empty({x.size(0), 40, 9, 7});
    Tensor sum = at::empty({0});
    return at::add_out(sum, conv(at::cat_out(joined, {x, conv(x, w)}, 1), wide), x);
  });
  add(
      "one tensor as either bound",
      [=](const Tensor& x, const Tensor&) {
        const Tensor bound = conv(x, w);
        return at::clamp(x, bound, std::nullopt) - 2 * at::clamp(x, std::nullopt, bound);
      },
      false);
  add("strides of its own", [=](const Tensor& x, const Tensor&) {
    return conv(x, w).as_strided({x.size(0), 20, 8, 6}, {1260, 63, 7, 1}, 8).relu();
  });
  add(
      "a constant mask",
      [=, mask = a > 0](const Tensor& x, const Tensor&) { return x.index({at::indexing::Slice(), mask}) * 2; }, false);
  add(
      "writes through views",
      [=](const Tensor& x, const Tensor& t) {
        const Tensor embedding = at::zeros({x.size(0), 20});
        embedding.slice(1, 0, 20, 2).copy_(at::sin(t.unsqueeze(1) * a.narrow(0, 0, 10)));
        Tensor h = conv(x, w);
        h += embedding.view({-1, 20, 1, 1});
        h.narrow(1, 3, 5).mul_(2);
        return conv(at::relu_(h), w);
      },
      false);
}

void add_attention_cases(std::vector<Case>& cases) {
  const Tensor qkv = weights({72, 24, 1, 1});
  const Tensor flat = qkv.flatten(1);
  const Tensor bias = at::randn({72});
  const Tensor memory = at::randn({1, 2, 12, 3});
  const auto add = [&](const char* name, const auto& forward) { cases.push_back({name, {24, 10, 7}, forward}); };
  const auto heads = [=](const Tensor& x) { return conv(x, qkv, bias).view({x.size(0), 3, 2, 12, 70}).unbind(1); };
  add("attention by one operator", [=](const Tensor& x, const Tensor&) {
    const auto parts =
        at::linear(x.flatten(2).mT(), flat, bias).view({-1, 70, 3, 2, 12}).permute({2, 0, 3, 1, 4}).unbind();
    return at::scaled_dot_product_attention(parts[0], parts[1], parts[2])
        .transpose(1, 2)
        .reshape({-1, 70, 24})
        .mT()
        .reshape(x.sizes());
  });
  add("attention by matmul", [=](const Tensor& x, const Tensor&) {
    const auto parts = heads(x);
    return (parts[0].mT().matmul(parts[1]) / 3).softmax(-1).matmul(parts[2].mT()).mT().reshape(x.sizes());
  });
  add("attention by bmm, transposed", [=](const Tensor& x, const Tensor&) {
    const auto parts = conv(x, qkv).flatten(2).chunk(3, 1);
    return parts[2].bmm((parts[1].mT().bmm(parts[0]) * -0.2).softmax(1)).view(x.sizes());
  });
  add("attention by einsum, with a memory", [=](const Tensor& x, const Tensor&) {
    const auto parts = heads(x);
    const auto extended = [&](const Tensor& part) {
      return at::cat({memory.expand({x.size(0), -1, -1, -1}), part}, 3);
    };
    const Tensor scores = at::einsum("b h d i, b h d j -> b h i j", {parts[0] * 0.3, extended(parts[1])});
    return at::einsum("bhij,bhdj->bhdi", {scores.softmax(-1), extended(parts[2])}).reshape(x.sizes());
  });
  add("softmax over the queries", [=](const Tensor& x, const Tensor&) {
    const auto parts = heads(x);
    return parts[0].mT().matmul(parts[1]).softmax(-2).matmul(parts[2].mT()).mT().reshape(x.sizes());
  });
  add("linear attention", [=](const Tensor& x, const Tensor&) {
    const auto parts = heads(x);
    const Tensor context = at::einsum("bhdn,bhen->bhde", {parts[1].softmax(-1), parts[2]});
    return at::einsum("bhde,bhdn->bhen", {context, parts[0].softmax(-2)}).reshape(x.sizes());
  });
  add("multi-head attention", [=](const Tensor& x, const Tensor&) {
    const Tensor rows = x.flatten(2).mT();
    return std::get<0>(at::_native_multi_head_attention(rows, rows, rows, 24, 3, flat, bias, flat.narrow(0, 0, 24),
                                                        bias.narrow(0, 0, 24)));
  });
}

void add_other_shapes(std::vector<Case>& cases) {
  const Tensor line = weights({12, 12, 5});
  const Tensor square = weights({33, 33});
  cases.push_back({"a 1-D signal", {12, 19}, [=](const Tensor& x, const Tensor&) {
                     const Tensor h = at::mish(at::group_norm(at::conv1d(x, line, {}, 2, 2), 3));
                     return at::conv_transpose1d(h, line, {}, 2, 2) + at::conv1d(x, line, {}, 1, "same", 2);
                   }});
  const Tensor row = at::randn({50});
  cases.push_back({"unknown operators on a large map",
                   {40, 24, 25},
                   [=](const Tensor& x, const Tensor&) {
                     const Tensor h = at::hardswish(at::upsample_bilinear2d(x, {48, 50}, false));
                     return at::max_pool2d(at::atan2(h, row), 3, 1, 1).where(h > 0, h.mean(1, true));
                   },
                   false});
  cases.push_back({"a vector", {33}, [=](const Tensor& x, const Tensor& t) {
                     return at::addmm(square[0], at::gelu(at::linear(x, square) + t.unsqueeze(1)), square, 0.5, 2);
                   }});
}

void add_volume_cases(std::vector<Case>& cases) {
  const Tensor cube = weights({12, 12, 3, 3, 3});
  const Tensor joined = weights({12, 24, 1, 1, 1});
  const Tensor lopsided = weights({10, 12, 2, 1, 3});
  const Tensor a = at::randn({12});
  const auto add = [&](const char* name, const auto& forward) { cases.push_back({name, {12, 5, 6, 7}, forward}); };
  add("a block of a volume", [=](const Tensor& x, const Tensor& t) {
    const Tensor h = at::conv3d(x, cube, a, 1, 1) + per_channel(t, a).unsqueeze(4);
    const Tensor g = at::conv3d(at::silu(at::group_norm(h, 3, a, a)), cube, {}, 1, 1) + h;
    return at::conv3d(at::cat({g, h}, 1), joined);
  });
  add("a volume shrinks and grows", [=](const Tensor& x, const Tensor&) {
    return at::conv3d(at::upsample_nearest3d(at::conv3d(x, cube, a, 2, 1), {6, 6, 8}), cube, a, 1, 1);
  });
  add("uneven windows on a volume", [=](const Tensor& x, const Tensor&) {
    return at::conv3d(at::conv3d(x, cube, {}, {1, 2, 1}, {2, 0, 1}, {2, 1, 1}), lopsided, {}, 1, Ints{1, 0, 1});
  });
  add("pooling a volume", [=](const Tensor& x, const Tensor&) {
    return at::upsample_nearest3d(at::avg_pool3d(x, 2) + at::max_pool3d(x, {2, 2, 3}, 2), {6, 3, 6});
  });
  add("transposed on a volume", [=](const Tensor& x, const Tensor&) {
    return at::conv_transpose3d(at::conv_transpose3d(x, cube, a, 2, 1, 1), lopsided.transpose(0, 1), {}, {2, 1, 1});
  });
}

void add_padding_cases(std::vector<Case>& cases) {
  const Tensor w = weights({20, 20, 3, 3});
  const Tensor grouped = weights({72, 5, 3, 3});
  const Tensor a = at::randn({72});
  const auto add = [&](const char* name, const auto& forward) { cases.push_back({name, {20, 9, 7}, forward}); };
  for (const char* mode : {"reflect", "replicate", "circular"}) {
    add(mode, [=](const Tensor& x, const Tensor&) {
      const Tensor h = at::conv2d(at::pad(at::silu(x), {1, 1, 1, 1}, mode), w);
      return at::pad(at::conv2d(at::pad(h, {2, 3, 0, 0}, mode), w, {}, {2, 1}, {1, 0}), {3, 0, 1, 2}, mode);
    });
  }
  add("zeros around a reflection",
      [=](const Tensor& x, const Tensor&) { return conv(at::reflection_pad2d(x, {1, 2, 2, 1}), w); });
  add("groups", [=](const Tensor& x, const Tensor&) { return at::conv2d(x, grouped, a, 1, 1, 1, 4); });
}

// Long enough for several runs of keys, and for every kind of arithmetic.
void add_masked_cases(std::vector<Case>& cases) {
  constexpr int64_t kTokens = 203;
  const Tensor by_head = at::randn({2, kTokens, kTokens});
  const Tensor hidden = at::rand({kTokens, kTokens}) < 0.5;
  hidden[7] = true;
  hidden.narrow(1, 0, 100).narrow(0, 20, 50) = true;
  const auto add = [&](const char* name, const auto& mask_for, bool causal = false) {
    cases.push_back({name, {3, 2, kTokens, 21}, [=](const Tensor& x, const Tensor& t) {
                       return at::scaled_dot_product_attention(2 * x.select(1, 0), x.select(1, 1), x.select(1, 2),
                                                               mask_for(t), 0, causal);
                     }});
  };
  add("long attention", [](const Tensor&) { return std::nullopt; });
  add("causal attention", [](const Tensor&) { return std::nullopt; }, true);
  add("attention with a bias for each head", [=](const Tensor&) { return std::optional(by_head); });
  add("attention with hidden keys", [=](const Tensor&) { return hidden.logical_not(); });
  add("attention with padding", [=](const Tensor& t) { return at::arange(kTokens) <= 150 * t.view({-1, 1, 1, 1}); });
  add("attention with the lowest float",
      [=](const Tensor&) { return hidden.narrow(0, 0, 1) * std::numeric_limits<float>::lowest(); });
}

void add_token_cases(std::vector<Case>& cases) {
  const Tensor up = weights({48, 24});
  const Tensor down = weights({24, 48});
  const Tensor a = at::randn({24});
  cases.push_back({"a transformer's feed-forward", {13, 24}, [=](const Tensor& x, const Tensor& t) {
                     const Tensor scale = at::sin(t.view({-1, 1, 1}) * a);
                     const Tensor h = at::layer_norm(x, {24}, a) * (1 + scale) + scale;
                     return x + at::linear(at::gelu(at::linear(h, up)), down, a);
                   }});
}

void add_conditioned_cases(std::vector<Case>& cases) {
  const Tensor w = weights({20, 20, 3, 3});
  const Tensor wide = weights({20, 40, 3, 3});
  const Tensor square = weights({20, 20});
  const Tensor table = at::randn({kLabels, 20});
  const auto add = [&](const char* name, const Shape& condition, const auto& forward) {
    const Network network = [=](const std::vector<Tensor>& inputs) {
      return forward(inputs[0], inputs[1].to(at::kFloat) / kTimesteps, at::embedding(table, inputs[2]), inputs[3]);
    };
    cases.push_back({name, {20, 9, 7}, {}, true, network, condition});
  };
  add("a picture joined on", {20, 9, 7}, [=](const Tensor& x, const Tensor&, const Tensor&, const Tensor& picture) {
    return conv(at::silu(at::group_norm(at::cat({x, picture}, 1), 5)), wide);
  });
  add("an encoded hint", {20, 9, 7}, [=](const Tensor& x, const Tensor& t, const Tensor& label, const Tensor& hint) {
    const Tensor encoded = conv(at::relu(conv(hint, w) + label.view({1, -1, 1, 1})), w);
    return conv(conv(x, w) + encoded + per_channel(t, table[0]), w) * encoded.mean({2, 3}, true);
  });
  add("an observation beside the timestep", {20},
      [=](const Tensor& x, const Tensor& t, const Tensor& label, const Tensor& observation) {
        const Tensor film = at::linear(at::mish(at::linear(observation, square) + t), square) + label;
        return conv(at::group_norm(x, 4) * film.view({1, -1, 1, 1}), w);
      });
  add("attention to a prompt", {5, 20}, [=](const Tensor& x, const Tensor&, const Tensor&, const Tensor& prompt) {
    const auto heads = [](const Tensor& rows) { return rows.reshape({1, -1, 2, 10}).transpose(1, 2); };
    return at::scaled_dot_product_attention(heads(x.flatten(2).mT()), heads(at::linear(prompt, square)),
                                            heads(at::linear(prompt, square.t())));
  });
  add("an answer from the condition alone", {20, 3, 3},
      [=](const Tensor&, const Tensor&, const Tensor&, const Tensor& hint) { return conv(hint, w).mT(); });
}

}  // namespace

Tensor weights(const Shape& shape) {
  const Tensor values = at::randn(shape);
  return values / std::sqrt(values[0].numel());
}

double relative_error(const Tensor& found, const Tensor& expected) {
  if (found.sizes() != expected.sizes()) return INFINITY;
  return ((found - expected).norm() / expected.norm()).item<double>();
}

std::vector<Tensor> Case::inputs(int64_t count) const {
  Shape batch = shape;
  batch.insert(batch.begin(), count);
  if (!labelled) return {at::randn(batch), at::rand({count})};
  const Tensor t = at::randint(1, kTimesteps - 1, {count}, at::kLong);
  if (count >= 3) t.narrow(0, 0, 2).copy_(at::tensor({int64_t{0}, kTimesteps - 1}));
  std::vector<Tensor> all{at::randn(batch), t, at::randperm(kLabels).narrow(0, 0, count)};
  batch = condition;
  batch.insert(batch.begin(), count);
  if (!condition.empty()) all.push_back(at::randn(batch));
  return all;
}

graph::Graph Case::captured() const {
  using enum graph::Varies;
  return graph::capture(network(), inputs(1), std::array{kByImage, kByStep, kByLabel, kByRequest}).graph;
}

Network Case::network() const {
  return [*this](const std::vector<Tensor>& inputs) {
    if (!labelled) return forward(inputs[0], inputs[1]);
    if (inputs[0].size(0) == 1) return labelled(inputs);
    std::vector<Tensor> answers;
    answers.reserve(inputs[0].size(0));
    for (int64_t i = 0; i < inputs[0].size(0); ++i) {
      std::vector<Tensor> own = inputs;
      for (Tensor& input : own) input = input.narrow(0, i, 1);
      answers.push_back(labelled(own));
    }
    return at::cat(answers);
  };
}

const Case& spelling_case(std::string_view name) {
  return spelling_cases().at(std::ranges::find(spelling_cases(), name, &Case::name) - spelling_cases().begin());
}

const std::vector<Case>& spelling_cases() {
  static const std::vector<Case> kCases = [] {
    at::manual_seed(0);
    std::vector<Case> cases;
    add_block_cases(cases);
    add_attention_cases(cases);
    add_other_shapes(cases);
    add_conditioned_cases(cases);
    add_residual_cases(cases);
    add_volume_cases(cases);
    add_padding_cases(cases);
    add_token_cases(cases);
    add_masked_cases(cases);
    return cases;
  }();
  return kCases;
}

}  // namespace ddim
