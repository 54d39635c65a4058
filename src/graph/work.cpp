#include "graph/work.h"

#include <fmt/ranges.h>

#include <array>

namespace ddim::graph {
namespace {

double size_of(const Node& node) { return static_cast<double>(element_count(node.shape)); }

double flops_of_call(const Graph& graph, const Node& node) {
  const std::string name = node.as<Call>()->name();
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const Node& first = graph[node.inputs[0]];
  if (node.inputs.size() < 2 || size_of(node) == 0) return std::max(size_of(node), size_of(first));
  const Node& second = graph[node.inputs[1]];
  if (first.shape.empty() || second.shape.size() < 2) return size_of(node);
  if (has("conv") || has("linear")) {
    return 2 * (has("transpose") ? size_of(first) : size_of(node)) * size_of(second) /
           static_cast<double>(second.shape[0]);
  }
  if (has("attention")) return 4 * size_of(node) * static_cast<double>(second.shape[second.shape.size() - 2]);
  if (has("mm") || has("matmul") || has("einsum") || has("tensordot")) {
    return 2 * std::max(size_of(node), std::sqrt(size_of(node) * size_of(first) * size_of(second)));
  }
  return size_of(node);
}

}  // namespace

double flops_of(const Graph& graph, const Node& node) {
  if (node.as<Call>() != nullptr) return flops_of_call(graph, node);
  if (const Convolve* convolve = node.as<Convolve>()) {
    const int64_t beside = convolve->shortcut.defined() ? convolve->shortcut.size(1) : 0;
    return 2 * size_of(node) * static_cast<double>(convolve->weight[0].numel() + beside);
  }
  if (node.as<MatMul>() != nullptr) return 2 * size_of(node) * static_cast<double>(graph[node.inputs[0]].shape[2]);
  if (node.as<Attention>() != nullptr) {
    return 2 * (size_of(graph[node.inputs[0]]) + size_of(node)) * static_cast<double>(graph[node.inputs[1]].shape[2]);
  }
  return size_of(node);
}

std::string describe(const Graph& graph, const Node& node) {
  constexpr std::array kNames{"input",      "constant",   "call", "copy",        "concat", "pad",     "upsample",
                              "arithmetic", "activation", "norm", "convolution", "matmul", "softmax", "attention"};
  static_assert(kNames.size() == std::variant_size_v<Op>);
  std::string name = node.as<Call>() != nullptr ? node.as<Call>()->name() : kNames[node.op.index()];
  if (const Convolve* convolve = node.as<Convolve>()) {
    const auto& [down, across] = convolve->window;
    const int64_t deep = convolve->depth.taps;
    name = fmt::format("{}conv {}{}x{}{} of {}", convolve->upsample ? "upsample, " : "",
                       deep > 1 ? fmt::format("{}x", deep) : "", down.taps, across.taps,
                       down.stride > 1 ? fmt::format("/{}", down.stride) : "", convolve->weight.size(1) / deep);
    if (convolve->shortcut.defined()) name += fmt::format(", 1x1 of {}", convolve->shortcut.size(1));
  } else if (node.as<MatMul>() != nullptr) {
    name += fmt::format(" over {}", graph[node.inputs[0]].shape[2]);
  }
  const size_t batch_axes = node.shape.size() > 1 && node.shape[0] == 1 ? 1 : 0;
  return fmt::format("{} -> {}", name, fmt::join(std::span(node.shape).subspan(batch_axes), "x"));
}

}  // namespace ddim::graph
