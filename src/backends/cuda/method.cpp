#include "backends/cuda/method.h"

#include <ATen/Context.h>

#include "backends/cuda/driver.h"
#include "backends/cuda/tiled_convolution.h"

namespace ddim::cuda {

bool is_plain(const graph::Node& node) {
  const auto* convolve = node.as<graph::Convolve>();
  return (convolve != nullptr ? convolve->prepare : *node.as<graph::Prepare>()) == graph::Prepare{} &&
         node.inputs[graph::kScale] == graph::kAbsent && node.inputs[graph::kShift] == graph::kAbsent;
}

Method method_for(const graph::Graph& graph, const graph::Node& node, at::Device device, at::ScalarType storage) {
  const graph::Convolve& convolve = *node.as<graph::Convolve>();
  // The kernel has no arithmetic more exact than TF32.
  const bool may_round =
      storage != at::kFloat || (!convolve.was_linear && at::globalContext().allowTF32CuDNN(at::Float32Op::CONV));
  // Most of a tile would be empty.
  const bool is_narrow = node.shape.size() != 4 || node.shape[3] < kTileWidth / 2;
  if (!may_round || is_narrow || !driver_for(device.type())->describe(device).convolves_tiles) return Method::kLibTorch;

  const auto has_wide_channels = [&](graph::Value map) { return graph[map].shape[1] % kWide == 0; };
  const graph::Value residual = node.inputs[graph::kResidual];
  const graph::Shape& input = graph[node.parts()[0]].shape;
  const auto can_run = [&](size_t parts) { return TiledConvolution::can_run(convolve, parts, {input[2], input[3]}); };
  // With nothing to take over, a plain product is cuBLAS's best case.
  const bool is_product =
      convolve.is_pointwise() && residual == graph::kAbsent && node.inputs.size() == graph::kFirstPart + 1;
  if (is_product || !can_run(1) || !std::ranges::all_of(node.shortcut_parts(), has_wide_channels) ||
      (residual != graph::kAbsent && !has_wide_channels(residual)))
    return Method::kLibTorch;

  // The kernel activates a tile anew for each pair of blocks, which one tap's products would not hide.
  const bool can_prepare =
      is_plain(node) || (convolve.prepare.norm.over == graph::Norm::Over::kGroups && !convolve.is_pointwise());
  return can_prepare && node.parts().size() <= kMaxParts && can_run(node.parts().size()) &&
                 std::ranges::all_of(node.parts(), has_wide_channels)
             ? Method::kTiles
             : Method::kPreparedTiles;
}

}  // namespace ddim::cuda
