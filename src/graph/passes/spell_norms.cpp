#include <limits>

#include "graph/passes/spellings.h"

namespace ddim::graph {
namespace {

Value along_channels(const Site& site, Value vector) {
  if (vector == kAbsent) return kAbsent;
  Shape shape(site.node.shape.size() - 1, 1);
  shape[0] = site.node.shape[1];
  return site.build.reshape(vector, shape);
}

Value with_weight_and_bias(const Site& site, Value map) {
  return site.build.sum(site.build.product(map, along_channels(site, site.arguments.tensor("weight"))),
                        along_channels(site, site.arguments.tensor("bias")));
}

Value group_norm(const Site& site, int64_t groups) {
  if (!is_map(stacked(site.node.shape))) return kAbsent;
  const Norm norm{
      .over = Norm::Over::kGroups, .groups = groups, .eps = static_cast<float>(site.arguments.number("eps"))};
  return with_weight_and_bias(site, site.build.normalise(site.first(), norm));
}

Value norm_by_stored_statistics(const Site& site) {
  const at::Tensor mean = site.build.constant_of(site.arguments.tensor("running_mean"));
  const at::Tensor variance = site.build.constant_of(site.arguments.tensor("running_var"));
  if (!mean.defined() || !variance.defined()) return kAbsent;
  const at::Tensor scale = variance.add(site.arguments.number("eps")).rsqrt();
  const Value scaled = site.build.product(site.first(), along_channels(site, site.build.constant(scale)));
  return with_weight_and_bias(site,
                              site.build.sum(scaled, along_channels(site, site.build.constant(mean.mul(scale).neg()))));
}

Value batch_or_instance_norm(const Site& site) {
  const bool own_statistics = site.arguments.number("training") != 0 || site.arguments.number("use_input_stats") != 0;
  return own_statistics ? group_norm(site, site.node.shape[1]) : norm_by_stored_statistics(site);
}

// Over the last axis, which becomes the channels of a map.
auto layer_norm(bool centred) {
  return [=](const Site& site) {
    const Shape& shape = site.node.shape;
    if (site.arguments.value("normalized_shape").toListRef().size() != 1) return kAbsent;
    Builder& build = site.build;
    const Shape as_rows =
        shape.size() == 4 && shape[0] == 1 ? shape : Shape{1, element_count(shape) / shape.back(), shape.back()};
    const bool planar = as_rows.size() == 4;
    const auto eps = static_cast<float>(site.arguments.number("eps", std::numeric_limits<float>::epsilon()));
    Value map = build.permute(build.reshape(site.first(), as_rows), planar ? Shape{0, 3, 1, 2} : Shape{0, 2, 1});
    map = build.normalise(map, {.over = Norm::Over::kPixel, .centred = centred, .eps = eps});
    const auto vector = [&](std::string_view name) {
      const Value given = site.arguments.tensor(name);
      return given == kAbsent ? kAbsent
                              : build.reshape(given, planar ? Shape{shape.back(), 1, 1} : Shape{shape.back(), 1});
    };
    map = build.sum(build.product(map, vector("weight")), vector("bias"));
    return build.permute(map, planar ? Shape{0, 2, 3, 1} : Shape{0, 2, 1});
  };
}

Value softmax(const Site& site) {
  return site.build.add(Softmax{site.arguments.axis("dim", site.node.shape.size())}, {site.first()}, site.node.shape);
}

}  // namespace

Spellings norm_spellings() {
  return {
      {"group_norm", [](const Site& site) { return group_norm(site, site.arguments.value("num_groups").toInt()); }},
      {"batch_norm", batch_or_instance_norm},
      {"instance_norm", batch_or_instance_norm},
      {"layer_norm", layer_norm(true)},
      {"rms_norm", layer_norm(false)},
      {"softmax", softmax},
      {"_softmax", softmax},
  };
}

}  // namespace ddim::graph
