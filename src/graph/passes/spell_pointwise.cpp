#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

using Kind = Activation::Kind;

Value operand(const Site& site, std::string_view name) {
  const Value tensor = site.arguments.tensor(name);
  if (tensor == kAbsent) return site.build.scalar(site.arguments.number(name));
  const std::optional<double> number = site.build.scalar_of(tensor);
  return number ? site.build.scalar(*number) : tensor;
}

auto arithmetic(Operation operation, bool reversed = false) {
  return [=](const Site& site) {
    if (!site.arguments.value("rounding_mode").isNone()) return kAbsent;
    const Value left = operand(site, reversed ? "other" : "self");
    Value right = operand(site, reversed ? "self" : "other");
    if (const double alpha = site.arguments.number("alpha", 1); alpha != 1)
      right = site.build.product(right, site.build.scalar(alpha));
    const bool scales = operation == Operation::kMultiply || operation == Operation::kDivide;
    return site.build.scalar_of(right) == (scales ? 1 : 0) ? left : site.build.arithmetic(operation, left, right);
  };
}

Value activate(const Site& site, Kind kind, double slope = 0) {
  return site.build.add(Activate{{kind, static_cast<float>(slope)}}, {site.first()}, site.node.shape);
}

auto activation(Kind kind) {
  return [=](const Site& site) { return activate(site, kind); };
}

Value gelu(const Site& site) {
  return activate(site, site.arguments.value("approximate").toStringView() == "tanh" ? Kind::kGeluTanh : Kind::kGelu);
}

Value elu(const Site& site) {
  const bool plain = site.arguments.number("scale") == 1 && site.arguments.number("input_scale") == 1;
  return plain ? activate(site, Kind::kElu, site.arguments.number("alpha")) : kAbsent;
}

}  // namespace

Spellings pointwise_spellings() {
  return {
      {"add", arithmetic(Operation::kAdd)},
      {"sub", arithmetic(Operation::kSubtract)},
      {"rsub", arithmetic(Operation::kSubtract, true)},
      {"mul", arithmetic(Operation::kMultiply)},
      {"div", arithmetic(Operation::kDivide)},
      {"true_divide", arithmetic(Operation::kDivide)},
      {"neg", [](const Site& site) { return site.build.product(site.first(), site.build.scalar(-1)); }},
      {"silu", activation(Kind::kSilu)},
      {"relu", activation(Kind::kLeakyRelu)},
      {"leaky_relu",
       [](const Site& site) { return activate(site, Kind::kLeakyRelu, site.arguments.number("negative_slope")); }},
      {"gelu", gelu},
      {"mish", activation(Kind::kMish)},
      {"sigmoid", activation(Kind::kSigmoid)},
      {"tanh", activation(Kind::kTanh)},
      {"elu", elu},
  };
}

}  // namespace ddim::graph
