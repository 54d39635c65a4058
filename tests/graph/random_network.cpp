#include "graph/random_network.h"

#include <cmath>
#include <numbers>
#include <random>

namespace ddim {
namespace {

using at::Tensor;
using Ints = at::IntArrayRef;
using Layer = std::function<Tensor(const Tensor& x)>;
/// Its second input is the time's embedding, or a skip connection.
using Join = std::function<Tensor(const Tensor& x, const Tensor& other)>;

constexpr int64_t kTimeWidth = 12;

class Architect {
 public:
  explicit Architect(int seed) : random_(seed), name_(c10::str("seed ", seed, ":")) { at::manual_seed(seed); }

  Case network(bool sized_by_values) {
    const int64_t levels = among({1, 2, 2, 3});
    // Norms over fewer pixels would amplify rounding without bound.
    const auto side = [&] { return (among({3, 4, 5, 7}) << (levels - 1)) + among({0, 0, 1}); };
    const Shape shape{among({1, 2, 3, 4}), side(), side()};
    const int64_t channels = width();
    const Layer first = convolution(shape[0], channels);
    const Join body = level(channels, levels);
    const Layer last = chain({norm(channels), activation(), convolution(channels, shape[0] * among({1, 2}))});
    const Layer of_time = embedding(kTimesteps, sized_by_values);
    const Layer of_label = embedding(kLabels, false);
    const Layer gain = embedding(among({0, 1}) == 0 ? kTimesteps : kLabels, false);
    const Tensor mixing = weights({kTimeWidth, kTimeWidth});
    const auto forward = [=](const std::vector<Tensor>& inputs) {
      const Tensor time = at::silu(at::linear(of_time(inputs[1]) + of_label(inputs[2]), mixing));
      return last(body(first(inputs[0]), time)) * (2 + gain(inputs[2]).select(1, 0).tanh());
    };
    return {name_ + c10::str(" on ", Ints(shape)), shape, {}, std::nullopt, forward};
  }

 private:
  int64_t among(const Shape& choices) { return choices[random_() % choices.size()]; }
  int64_t width() { return among({6, 8, 12, 16, 18, 24, 30, 32, 42, 48, 64, 66, 102}); }

  template <class Choice>
  Choice pick(const std::vector<std::pair<const char*, Choice>>& choices) {
    const auto& [name, choice] = choices[random_() % choices.size()];
    name_.append(" ").append(name);
    return choice;
  }

  static Layer chain(const std::vector<Layer>& layers) {
    return [=](Tensor x) {
      for (const Layer& layer : layers) x = layer(x);
      return x;
    };
  }

  // From one whole number below `count` to a row.
  Layer embedding(int64_t count, bool sized_by_values) {
    const Tensor table = at::randn({count, kTimeWidth});
    const Tensor frequencies = at::rand({kTimeWidth / 2});
    if (sized_by_values) {
      return pick<Layer>(
          {{"rows-up-to", [=](const Tensor& i) { return table.slice(0, 0, i.item<int64_t>() + 1).sum(0, true); }},
           {"split-at", [=](const Tensor& i) { return at::tensor_split(table, i)[0].sum(0, true); }},
           {"repeated", [=](const Tensor& i) { return table.narrow(0, 0, 1).repeat_interleave(i, 0).sum(0, true); }},
           {"masked", [=](const Tensor& i) { return table.index({at::arange(count) <= i}).sum(0, true); }},
           {"open-one-hot", [=](const Tensor& i) { return table[0] * at::one_hot(i).size(1); }}});
    }
    return pick<Layer>(
        {{"waves",
          [=](const Tensor& i) {
            const Tensor angles = i.unsqueeze(1) * frequencies;
            return at::cat({angles.sin(), angles.cos()}, 1);
          }},
         {"narrow", [=](const Tensor& i) { return table.narrow(0, i[0], 1); }},
         {"narrow-then-views", [=](const Tensor& i) { return table.t().narrow(1, i[0], 1).squeeze(1).unsqueeze(0); }},
         {"narrow-of-own", [=](const Tensor& i) { return (table * (1 + i * 0.01)).narrow(0, i[0], 1); }},
         {"index", [=](const Tensor& i) { return table.index({i}); }},
         {"gather", [=](const Tensor& i) { return table.gather(0, i.view({1, 1}).expand({1, kTimeWidth})); }},
         {"embedding", [=](const Tensor& i) { return at::embedding(table, i); }},
         {"one-hot", [=](const Tensor& i) { return at::one_hot(i, count).to(at::kFloat).mm(table); }},
         {"scatter",
          [=](const Tensor& i) { return at::zeros({i.size(0), count}).scatter_(1, i.unsqueeze(1), 1).mm(table); }},
         {"select-into", [=](const Tensor& i) {
            Tensor row = at::empty({1, kTimeWidth});
            return at::index_select_out(row, table, 0, i);
          }}});
  }

  Join meeting(bool joins) {
    const auto buffer = [](const Tensor& like, int64_t times) {
      return at::empty({like.size(0), times * like.size(1), like.size(2), like.size(3)});
    };
    if (joins) {
      return pick<Join>({{"cat", [](const Tensor& h, const Tensor& skip) { return at::cat({h, skip}, 1); }},
                         {"cat-out",
                          [=](const Tensor& h, const Tensor& skip) {
                            Tensor joined = buffer(h, 2);
                            return at::cat_out(joined, {h, skip}, 1);
                          }},
                         {"halves-out", [=](const Tensor& h, const Tensor& skip) {
                            const Tensor joined = buffer(h, 2);
                            std::vector<Tensor> halves = joined.chunk(2, 1);
                            at::tanh_out(halves[0], h);
                            at::sub_out(halves[1], skip, h);
                            return joined;
                          }}});
    }
    return pick<Join>({{"sum", [](const Tensor& h, const Tensor& skip) { return h + skip; }},
                       {"sum-out", [](const Tensor& h, const Tensor& skip) {
                          Tensor sum = at::empty({0});
                          return at::add_out(sum, h, skip);
                        }}});
  }

  Layer activation() {
    return pick<Layer>({{"silu", [](const Tensor& x) { return at::silu(x); }},
                        {"x*sigmoid", [](const Tensor& x) { return x * at::sigmoid(x); }},
                        {"gelu", [](const Tensor& x) { return at::gelu(x); }},
                        {"gelu-tanh", [](const Tensor& x) { return at::gelu(x, "tanh"); }},
                        {"mish", [](const Tensor& x) { return at::mish(x); }},
                        {"relu", [](const Tensor& x) { return at::relu(x); }},
                        {"leaky-in-place",
                         [](const Tensor& x) {
                           Tensor copy = x + 0;
                           return at::leaky_relu_(copy, 0.2);
                         }},
                        {"elu", [](const Tensor& x) { return at::elu(x); }},
                        {"hardswish", [](const Tensor& x) { return at::hardswish(x); }}});
  }

  Layer norm(int64_t channels) {
    const Tensor gain = 1 + at::randn({channels}) / 4;
    const Tensor shift = at::randn({channels}) / 4;
    const int64_t groups = std::gcd(channels, among({1, 2, 3, 4, 8, 32}));
    return pick<Layer>(
        {{"group", [=](const Tensor& x) { return at::group_norm(x, groups, gain, shift); }},
         {"bare-group", [=](const Tensor& x) { return at::group_norm(x, groups); }},
         {"batch",
          [=](const Tensor& x) { return at::batch_norm(x, gain, shift, shift, gain.square(), false, 0, 0.1, false); }},
         {"instance", [=](const Tensor& x) { return at::instance_norm(x, gain, shift, {}, {}, true, 0, 1e-3, false); }},
         {"layer",
          [=](const Tensor& x) {
            return at::layer_norm(x.permute({0, 2, 3, 1}), {channels}, gain, shift).permute({0, 3, 1, 2});
          }},
         {"layer-by-hand",
          [=](const Tensor& x) { return (x - x.mean(1, true)) * (x.var(Ints{1}, false, true) + 1e-3).rsqrt(); }},
         {"rms", [=](const Tensor& x) { return x * (x.pow(2).mean(1, true) + 1e-3).rsqrt() * gain.view({-1, 1, 1}); }},
         {"no-norm", [](const Tensor& x) { return x; }}});
  }

  Layer plain(int64_t inputs, int64_t outputs, int64_t taps, int64_t stride, int64_t padding, int64_t dilation = 1,
              int64_t groups = 1) {
    const Tensor weight = weights({outputs, inputs / groups, taps, taps});
    const Tensor bias = among({0, 1, 1}) != 0 ? at::randn({outputs}) / 4 : Tensor();
    return [=](const Tensor& x) { return at::conv2d(x, weight, bias, stride, padding, dilation, groups); };
  }

  Layer convolution(int64_t inputs, int64_t outputs) {
    name_ += c10::str(" ", inputs, ">", outputs);
    const auto padded = [&](const char* mode) {
      return chain({[=](const Tensor& x) { return at::pad(x, {1, 1, 1, 1}, mode); }, plain(inputs, outputs, 3, 1, 0)});
    };
    if (among({0, 1}) == 0) return plain(inputs, outputs, 3, 1, 1);
    return pick<Layer>(
        {{"1x1", plain(inputs, outputs, 1, 1, 0)},
         {"5x5", plain(inputs, outputs, 5, 1, 2)},
         {"dilated", plain(inputs, outputs, 3, 1, 2, 2)},
         {"grouped", plain(inputs, outputs, 3, 1, 1, 1, std::gcd(std::gcd(inputs, outputs), int64_t{2}))},
         {"separable", chain({plain(inputs, inputs, 7, 1, 3, 1, inputs), plain(inputs, outputs, 1, 1, 0)})},
         {"zeros", padded("constant")},
         {"reflect", padded("reflect")},
         {"replicate", padded("replicate")},
         {"circular", padded("circular")}});
  }

  Join timing(int64_t channels) {
    const Tensor weight = weights({2 * channels, kTimeWidth});
    const auto halves = [=](const Tensor& time) {
      return at::linear(time, weight).unsqueeze(2).unsqueeze(3).chunk(2, 1);
    };
    return pick<Join>(
        {{"add-time", [=](const Tensor& x, const Tensor& time) { return x + halves(time)[0]; }},
         {"scale-shift",
          [=](const Tensor& x, const Tensor& time) { return x * (1 + halves(time)[0]) + halves(time)[1]; }},
         {"gate", [=](const Tensor& x, const Tensor& time) { return at::sigmoid(halves(time)[1]) * x; }}});
  }

  Join block(int64_t inputs, int64_t outputs) {
    const auto unit = [&](int64_t from, bool norm_first) {
      return norm_first ? chain({norm(from), activation(), convolution(from, outputs)})
                        : chain({convolution(from, outputs), norm(outputs), activation()});
    };
    const bool norm_first = among({0, 1, 1}) != 0;
    const Layer first = unit(inputs, norm_first);
    const Join timed = timing(outputs);
    const Layer second = unit(outputs, norm_first);
    const Layer shortcut = inputs == outputs ? chain({}) : plain(inputs, outputs, 1, 1, 0);
    const Join residual = pick<Join>(
        {{"residual", [=](const Tensor& h, const Tensor& x) { return shortcut(x) + h; }},
         {"scaled-residual", [=](const Tensor& h, const Tensor& x) { return (h + shortcut(x)) / std::numbers::sqrt2; }},
         {"weighted-residual", [=](const Tensor& h, const Tensor& x) { return at::add(h, shortcut(x), 0.5); }},
         {"no-residual", [](const Tensor& h, const Tensor&) { return h; }}});
    return [=](const Tensor& x, const Tensor& time) { return residual(second(timed(first(x), time)), x); };
  }

  Layer attention(int64_t channels) {
    if (among({0, 1}) == 0) return chain({});
    const int64_t heads = among({1, 2, 3});
    const int64_t size = among({4, 8, 10, 16});
    const double scale = 1 / std::sqrt(size);
    // Each is N x heads x size x pixels.
    using Attend = std::function<Tensor(const Tensor&, const Tensor&, const Tensor&)>;
    const auto attend = pick<Attend>(
        {{"sdpa", [](const Tensor& q, const Tensor& k,
                     const Tensor& v) { return at::scaled_dot_product_attention(q.mT(), k.mT(), v.mT()).mT(); }},
         {"matmul", [=](const Tensor& q, const Tensor& k,
                        const Tensor& v) { return v.matmul((q.mT().matmul(k) * scale).softmax(-1).mT()); }},
         {"einsum",
          [=](const Tensor& q, const Tensor& k, const Tensor& v) {
            return at::einsum("bhij,bhdj->bhdi", {at::einsum("bhdi,bhdj->bhij", {q * scale, k}).softmax(-1), v});
          }},
         {"linear-attention", [](const Tensor& q, const Tensor& k, const Tensor& v) {
            return at::einsum("bhde,bhdn->bhen", {at::einsum("bhdn,bhen->bhde", {k.softmax(-1), v}), q.softmax(-2)});
          }}});
    const Layer normalise = [](const Tensor& x) { return at::group_norm(x, 2); };
    const Layer project = chain({normalise, plain(channels, 3 * heads * size, 1, 1, 0)});
    const Layer mix = plain(heads * size, channels, 1, 1, 0);
    return [=](const Tensor& x) {
      const std::vector<Tensor> parts = project(x).reshape({x.size(0), 3, heads, size, -1}).unbind(1);
      return x + mix(attend(parts[0], parts[1], parts[2]).reshape({x.size(0), -1, x.size(2), x.size(3)}));
    };
  }

  Layer transformer(int64_t channels) {
    if (among({0, 0, 1}) == 0) return chain({});
    const int64_t heads = among({1, 2});
    const int64_t inner = among({10, 48, 100});
    const std::array projections{weights({3 * channels, channels}), weights({2 * inner, channels}),
                                 weights({channels, inner})};
    const Tensor gain = 1 + at::randn({channels}) / 4;
    using Mask = std::function<std::optional<Tensor>(const Tensor& places)>;
    const auto mask =
        pick<Mask>({{"unmasked", [](const Tensor&) { return std::nullopt; }},
                    {"window", [](const Tensor& places) { return (places - places.unsqueeze(1)).abs() < 5; }},
                    {"slope", [](const Tensor& places) { return -0.1 * (places - places.unsqueeze(1)).abs(); }}});
    const bool may_be_causal = among({0, 1}) == 1;
    const auto gate = pick<Join>({{"geglu", [](const Tensor& a, const Tensor& b) { return a * at::gelu(b); }},
                                  {"gelu-of-sum", [](const Tensor& a, const Tensor& b) { return at::gelu(a + b); }}});
    return [=](const Tensor& x) {
      Tensor tokens = x.flatten(2).mT();
      const auto project = [&](int i) {
        return at::linear(at::layer_norm(tokens, {channels}, gain) + gain, projections.at(i));
      };
      const std::vector<Tensor> parts = project(0).unflatten(2, {3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind();
      const std::optional<Tensor> hidden = mask(at::arange(tokens.size(1), at::kFloat));
      const Tensor blend =
          at::scaled_dot_product_attention(parts[0], parts[1], parts[2], hidden, 0, may_be_causal && !hidden);
      tokens = tokens + gain * blend.transpose(1, 2).flatten(2);
      const std::vector<Tensor> halves = project(1).chunk(2, 2);
      return (tokens + at::linear(gate(halves[0], halves[1]), projections[2])).mT().reshape(x.sizes());
    };
  }

  // The channels are dealt out into slices.
  Layer volume(int64_t channels) {
    if (among({0, 0, 1}) == 0) return chain({});
    const int64_t own = channels / std::gcd(channels, among({2, 6, 8}));
    const int64_t inner = among({4, 10, 34});
    const auto convolve = [&](int64_t inputs, int64_t outputs, int64_t taps, int64_t stride = 1,
                              int64_t dilation = 1) -> Layer {
      return [=, weight = weights({outputs, inputs, taps, taps, taps}), bias = at::randn({outputs}) / 4](
                 const Tensor& x) { return at::conv3d(x, weight, bias, stride, taps / 2 * dilation, dilation); };
    };
    const Layer doubled = [](const Tensor& x) {
      return at::upsample_nearest3d(x, {2 * x.size(2), 2 * x.size(3), 2 * x.size(4)});
    };
    const Tensor spreading = weights({inner, inner, 2, 2, 2});
    const auto there_and_back = pick<Layer>(
        {{"dilated-3d", convolve(inner, inner, 3, 1, 2)},
         {"nearest-3d",
          chain({doubled, convolve(inner, inner, 3), [](const Tensor& x) { return at::avg_pool3d(x, 2); }})},
         {"transposed-3d", chain({[=](const Tensor& x) { return at::conv_transpose3d(x, spreading, {}, 2); },
                                  convolve(inner, inner, 3, 2)})}});
    const Layer first = chain(
        {convolve(own, inner, among({1, 3})), [](const Tensor& x) { return at::group_norm(x, 2); }, activation()});
    const Layer last = convolve(inner + own, own, 3);
    return [=](const Tensor& x) {
      const Tensor slices = x.unflatten(1, {own, -1});
      return (slices + last(at::cat({there_and_back(first(slices)), slices}, 1))).flatten(1, 2);
    };
  }

  Layer shrink(int64_t channels) {
    const Layer even = [](const Tensor& x) { return x.slice(2, 0, x.size(2) / 2 * 2).slice(3, 0, x.size(3) / 2 * 2); };
    return pick<Layer>({{"strided", plain(channels, channels, 3, 2, 1)},
                        {"strided-4x4", plain(channels, channels, 4, 2, 1)},
                        {"lopsided", chain({[](const Tensor& x) { return at::pad(x, {0, 1, 0, 1}); },
                                            plain(channels, channels, 3, 2, 0)})},
                        {"average", [](const Tensor& x) { return at::avg_pool2d(x, 2); }},
                        {"max", [](const Tensor& x) { return at::max_pool2d(x, 2); }},
                        {"overlapping-max", [](const Tensor& x) { return at::max_pool2d(x, 3, 2, 1); }},
                        {"unshuffle", chain({even, [](const Tensor& x) { return at::pixel_unshuffle(x, 2); },
                                             plain(4 * channels, channels, 1, 1, 0)})}});
  }

  Layer grow(int64_t channels) {
    const auto twice = [](const Tensor& x) { return Shape{2 * x.size(2), 2 * x.size(3)}; };
    const Layer nearest = [=](const Tensor& x) { return at::upsample_nearest2d(x, twice(x)); };
    const int64_t taps = among({2, 4});
    const Tensor weight = weights({channels, channels, taps, taps});
    return pick<Layer>(
        {{"nearest", nearest},
         {"nearest-conv", chain({nearest, plain(channels, channels, 3, 1, 1)})},
         {"bilinear", [=](const Tensor& x) { return at::upsample_bilinear2d(x, twice(x), taps == 2); }},
         {"repeat", [](const Tensor& x) { return x.repeat_interleave(2, 2).repeat_interleave(2, 3); }},
         {"transposed", [=](const Tensor& x) { return at::conv_transpose2d(x, weight, {}, 2, taps / 2 - 1); }},
         {"shuffle",
          chain({plain(channels, 4 * channels, 1, 1, 0), [](const Tensor& x) { return at::pixel_shuffle(x, 2); }})}});
  }

  // An odd side comes back a pixel short or long.
  Join match_size() {
    const auto resized = [](const Tensor& x, const Tensor& skip) {
      return at::upsample_nearest2d(x, skip.sizes().slice(2));
    };
    const auto padded = [](const Tensor& x, const Tensor& skip) {
      return at::pad(x, {0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)});
    };
    const Join fit = pick<Join>({{"resize", resized}, {"pad", padded}});
    return [=](const Tensor& x, const Tensor& skip) {
      return x.sizes().slice(2) == skip.sizes().slice(2) ? x : fit(x, skip);
    };
  }

  // It keeps the shape of its input.
  Join level(int64_t channels, int64_t levels) {
    const int64_t inner = width();
    const Join down = block(channels, inner);
    const Layer attend = levels < 3 ? chain({attention(inner), transformer(inner), volume(inner)}) : chain({});
    Join below = [](const Tensor& x, const Tensor&) { return x; };
    if (levels > 1) {
      below = [smaller = shrink(inner), body = level(inner, levels - 1), larger = grow(inner), fit = match_size()](
                  const Tensor& x, const Tensor& time) { return fit(larger(body(smaller(x), time)), x); };
    }
    const bool joins = among({0, 1, 1}) != 0;
    const Join meet = meeting(joins);
    const Join up = block(joins ? 2 * inner : inner, channels);
    return [=](const Tensor& x, const Tensor& time) {
      const Tensor skip = down(x, time);
      const Tensor h = below(attend(skip), time);
      return up(meet(h, skip), time);
    };
  }

  std::mt19937 random_;
  std::string name_;
};

}  // namespace

Case random_network(int seed, bool sized_by_values) { return Architect(seed).network(sized_by_values); }

}  // namespace ddim
