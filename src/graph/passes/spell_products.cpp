#include <cmath>

#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

// A 1 x 1 convolution, with the rows as pixels.
Value linear(Builder& build, Value input, const at::Tensor& weight, Value bias) {
  const Shape& shape = build.shape(input);
  const bool planar = shape.size() == 4 && shape[0] == 1;
  const Value map = planar
                        ? build.permute(input, {0, 3, 1, 2})
                        : build.transpose(build.reshape(input, {1, element_count(shape) / shape.back(), shape.back()}));
  if (bias != kAbsent) bias = build.broadcast(bias, {weight.size(0)});
  const Value result = build.convolve(map, weight, bias);
  return planar ? build.permute(result, {0, 2, 3, 1}) : build.transpose(result);
}

Value linear_layer(const Site& site) {
  const at::Tensor weight = site.build.constant_of(site.arguments.tensor("weight"));
  const Value bias = site.arguments.tensor("bias");
  if (!weight.defined() || weight.dim() != 2 || (bias != kAbsent && site.build.shape(bias).size() > 1)) return kAbsent;
  return linear(site.build, site.first(), weight, bias);
}

// With the batch axes of the call's result, merged into one.
Value as_matrices(const Site& site, Value value) {
  const Shape& own = site.build.shape(value);
  Shape shape(site.node.shape.begin(), site.node.shape.end() - 2);
  const int64_t batch = element_count(shape);
  shape.insert(shape.end(), own.end() - 2, own.end());
  return site.build.reshape(site.build.broadcast(value, shape), {batch, own[own.size() - 2], own.back()});
}

Value product_of(const Site& site, Value left, Value right) {
  if (const at::Tensor weight = site.build.constant_of(right); weight.defined() && weight.dim() == 2) {
    return linear(site.build, left, weight.t(), kAbsent);
  }
  if (site.build.shape(left).size() < 2 || site.build.shape(right).size() < 2) return kAbsent;
  return site.build.matmul(as_matrices(site, left), as_matrices(site, right));
}

Value matmul(const Site& site) { return product_of(site, site.operands[0], site.operands[1]); }

// beta * self + alpha * (first times second).
Value product_and_sum(const Site& site) {
  Builder& build = site.build;
  const auto times = [&](Value value, double factor) {
    return factor == 1 ? value : build.product(value, build.scalar(factor));
  };
  const Value product = build.reshape(product_of(site, site.operands[1], site.operands[2]), site.node.shape);
  const double beta = site.arguments.number("beta", 1);
  return build.sum(times(product, site.arguments.number("alpha", 1)), beta == 0 ? kAbsent : times(site.first(), beta));
}

Shape places_in(const std::string& letters, const std::string& wanted) {
  Shape places;
  for (const char letter : wanted) places.push_back(static_cast<int64_t>(letters.find(letter)));
  return places;
}

// Two operands, and each letter in at least two of the three terms.
Value einsum(const Site& site) {
  std::string equation = site.arguments.value("equation").toStringRef();
  std::erase(equation, ' ');
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (site.operands.size() != 2 || arrow == std::string::npos || equation.find('.') != std::string::npos)
    return kAbsent;
  const std::array terms{equation.substr(0, comma), equation.substr(comma + 1, arrow - comma - 1),
                         equation.substr(arrow + 2)};

  std::map<char, int64_t> sizes;
  std::map<char, unsigned> found_in;
  for (unsigned term = 0; term < 3; ++term) {
    const Shape& shape = term < 2 ? site.build.shape(site.operands[term]) : site.node.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const char letter = terms[term][axis];
      if (sizes.try_emplace(letter, shape[axis]).first->second != shape[axis] || (found_in[letter] >> term & 1U) != 0)
        return kAbsent;
      found_in[letter] |= 1U << term;
    }
  }
  const auto letters = [&](int term, unsigned mask) {
    std::string chosen = terms[term];
    std::erase_if(chosen, [&](char letter) { return found_in[letter] != mask; });
    return chosen;
  };
  const auto shape_of = [&](const std::string& group) {
    Shape shape;
    for (const char letter : group) shape.push_back(sizes[letter]);
    return shape;
  };
  const std::string batch = letters(2, 0b111);
  const std::string rows = letters(2, 0b101);
  const std::string columns = letters(2, 0b110);
  const std::string summed = letters(0, 0b011);
  if ((batch + rows + columns + summed).size() != sizes.size()) return kAbsent;

  Builder& build = site.build;
  const auto matrices = [&](int term, const std::string& down, const std::string& across) {
    return build.reshape(
        build.permute(site.operands[term], places_in(terms[term], batch + down + across)),
        {element_count(shape_of(batch)), element_count(shape_of(down)), element_count(shape_of(across))});
  };
  const Value product = build.matmul(matrices(0, rows, summed), matrices(1, summed, columns));
  return build.permute(build.reshape(product, shape_of(batch + rows + columns)),
                       places_in(batch + rows + columns, terms[2]));
}

// As numbers to add, and no larger than it was.
Value mask_of(const Site& site, Value mask) {
  static const c10::OperatorHandle kLogarithm = c10::Dispatcher::singleton().findSchemaOrThrow("aten::log", "");
  Shape shape = site.build.shape(mask);
  if (site.build.type(mask) == at::kBool) mask = site.build.add(Call{kLogarithm, {{}}, {{0, -1}}}, {mask}, shape);
  shape.insert(shape.begin(), site.node.shape.size() - shape.size(), 1);
  const Shape matrix{1, shape[shape.size() - 2], shape.back()};
  return element_count(shape) == element_count(matrix) ? site.build.reshape(mask, matrix)
                                                       : as_matrices(site, site.build.reshape(mask, shape));
}

Value attention(const Site& site) {
  const Arguments& arguments = site.arguments;
  Builder& build = site.build;
  const Value mask = arguments.tensor("attn_mask");
  const bool causal = arguments.number("is_causal") != 0;
  if (arguments.number("enable_gqa") != 0 || (causal && mask != kAbsent)) return kAbsent;
  const Value query = as_matrices(site, arguments.tensor("query"));
  std::vector inputs{query, build.transpose(as_matrices(site, arguments.tensor("key"))),
                     as_matrices(site, arguments.tensor("value"))};
  if (mask != kAbsent) inputs.push_back(mask_of(site, mask));
  const Shape& shape = build.shape(query);
  const double scale = arguments.number("scale", 1 / std::sqrt(shape[2]));
  return build.add(Attention{static_cast<float>(scale), causal}, inputs, {shape[0], shape[1], site.node.shape.back()});
}

// What nn.MultiheadAttention calls for self-attention outside training.
Value multi_head_attention(const Site& site) {
  const Arguments& arguments = site.arguments;
  Builder& build = site.build;
  const at::Tensor weights = build.constant_of(arguments.tensor("qkv_weight"));
  const at::Tensor projection = build.constant_of(arguments.tensor("proj_weight"));
  const Shape& shape = site.node.shape;
  if (site.node.as<Call>()->result != 0 || arguments.tensor("mask") != kAbsent || !weights.defined() ||
      !projection.defined())
    return kAbsent;
  const int64_t width = shape[2];
  const int64_t heads = arguments.value("num_head").toInt();
  const auto project = [&](std::string_view name, int64_t part) {
    const Value rows = linear(build, arguments.tensor(name), weights.narrow(0, part * width, width),
                              build.narrow(arguments.tensor("qkv_bias"), 0, part * width, width));
    return build.reshape(build.permute(build.reshape(rows, {shape[0], shape[1], heads, width / heads}), {0, 2, 1, 3}),
                         {shape[0] * heads, shape[1], width / heads});
  };
  const Value blend = build.attention(project("query", 0), build.transpose(project("key", 1)), project("value", 2),
                                      std::sqrt(static_cast<float>(heads) / static_cast<float>(width)));
  const Value rows = build.permute(build.reshape(blend, {shape[0], heads, shape[1], width / heads}), {0, 2, 1, 3});
  return linear(build, build.reshape(rows, shape), projection, arguments.tensor("proj_bias"));
}

}  // namespace

Spellings product_spellings() {
  return {{"linear", linear_layer},
          {"matmul", matmul},
          {"mm", matmul},
          {"bmm", matmul},
          {"addmm", product_and_sum},
          {"baddbmm", product_and_sum},
          {"einsum", einsum},
          {"_native_multi_head_attention", multi_head_attention},
          {"scaled_dot_product_attention", attention}};
}

}  // namespace ddim::graph
