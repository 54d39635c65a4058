#include <algorithm>

#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/layers/convolution_methods.h"

namespace ddim::cpu {
namespace {

std::optional<Scheme> choose_scheme(const Convolution& convolution) {
  if (convolution.upsample) return Scheme::kUpsampled;
  const auto plain = [](const graph::Sweep& sweep) {
    return sweep.taps == 3 && sweep.stride == 1 && sweep.dilation == 1;
  };
  // With so few inputs the transforms cost more than the products that they save.
  constexpr int64_t kMinChannels = 8;
  if (!std::ranges::all_of(convolution.window, plain) || convolution.inputs() < kMinChannels) return std::nullopt;
  const Map& result = convolution.result;
  const int64_t height = convolution.plane_height();
  if (std::min(height, result.width) < 3) return std::nullopt;
  // On a small map each weight is used so few times that fetching it is the cost, and larger tiles have more weights.
  // A model with very wide layers takes few images at a time, and its memory counts too.
  const int64_t filters = convolution.inputs() * result.channels;
  constexpr int64_t kVeryWide = 512;
  if (result.pixels() <= (filters >= kVeryWide * kVeryWide ? 256 : 16)) return Scheme::kTwo;
  const auto tiles = [&](int64_t side) {
    return convolution.planes_per_image() * divide_up(height, side) * divide_up(result.width, side);
  };
  constexpr int64_t kMinTiles = 9;
  // A wider layer needs more tiles to be worth its larger weights.
  constexpr int64_t kFiltersPerTile = 1024;
  const bool worth_it =
      tiles(5) >= std::max(kMinTiles, filters / kFiltersPerTile) && 100 * tiles(5) * 49 < 92 * tiles(4) * 36;
  // As int16 the larger tile's error would show.
  return worth_it && !convolution.fast ? Scheme::kFive : Scheme::kFour;
}

}  // namespace

ConvolutionLayer convolution_layer(const Convolution& convolution, Pool& pool) {
  if (convolution.depthwise) return depthwise_convolution(convolution, pool);
  const std::optional<Scheme> scheme = choose_scheme(convolution);
  return scheme ? winograd_convolution(convolution, *scheme, pool) : direct_convolution(convolution, pool);
}

RowRing::Geometry window_geometry(const Convolution& convolution, int64_t slots) {
  const auto& [down, across] = convolution.window;
  return {.height = (convolution.plane_height() - 1) * down.stride + down.span(),
          .width = across.pad_before + convolution.source.width() + across.pad_after,
          .slots = slots,
          .reads_exactly = true};
}

PackedMatrix weight_matrix(const Convolution& convolution, int64_t segments, int64_t segment_length) {
  constexpr int64_t kMinInt16Side = 32;
  const Target target = current_target();
  const int64_t outputs = convolution.result.channels;
  const bool int16 = convolution.fast && target.gains_from_int16 &&
                     std::min(segment_length, outputs) >= kMinInt16Side && segments * segment_length <= kMaxInt16Depth;
  // Rows have to be made ready first, and a layer with few of them waits for its weights anyway.
  constexpr int64_t kMinPairedSide = 96;
  constexpr int64_t kMinPairedPixels = 32;
  const bool paired = target.gains_from_pairs && std::min(outputs, segments * segment_length) >= kMinPairedSide &&
                      convolution.result.pixels() >= kMinPairedPixels;
  return {target, segments, segment_length, outputs, int16, paired};
}

void gather_panel(const Convolution& convolution, const float* weights, const PackedMatrix& matrix, int64_t panel,
                  float* to) {
  const int64_t first = matrix.start_of(panel);
  const int64_t panel_width = matrix.width_of(panel);
  const int64_t taps = convolution.window[0].taps * convolution.window[1].taps;
  const int64_t inputs = convolution.inputs();
  const int64_t outputs = std::min(panel_width, matrix.columns - first);
  if (outputs < panel_width) std::fill_n(to, taps * inputs * panel_width, 0);
  const float* from = weights + first * inputs * taps;
  if (taps == 1) return transpose({outputs, inputs}, {from, inputs}, {to, panel_width});
  // A few inputs are turned at once, and their taps then dealt out.
  const int64_t at_once = divide_up(128, taps);
  std::vector<float> turned(at_once * taps * outputs);
  for (int64_t input = 0; input < inputs; input += at_once) {
    const int64_t count = std::min(at_once, inputs - input);
    transpose({outputs, count * taps}, {from + input * taps, inputs * taps}, {turned.data(), outputs});
    for (int64_t tap = 0; tap < taps; ++tap) {
      scale_and_activate({count, outputs}, {turned.data() + tap * outputs, taps * outputs}, {}, {},
                         {to + (tap * inputs + input) * panel_width, panel_width});
    }
  }
}

}  // namespace ddim::cpu
