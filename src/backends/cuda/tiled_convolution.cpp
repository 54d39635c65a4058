#include "backends/cuda/tiled_convolution.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>

#include "backends/cuda/convolution.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/launching.h"
#include "backends/cuda/tile_choice.h"

namespace ddim::cuda {
namespace {

// Along one axis, the taps that fall on every `stride`th pixel from the `first`.
struct Run {
  Run(const graph::Sweep& sweep, int64_t first)
      : first_tap((first + sweep.pad_before) % sweep.stride),
        count(divide_up(sweep.taps - first_tap, sweep.stride)),
        place((first_tap - sweep.pad_before - first) / sweep.stride + 1) {}

  int64_t first_tap;
  int64_t count;
  // Of the first, among the three pixels around an output.
  int64_t place;
};

unsigned taps_of(const Run& down, const Run& across) {
  unsigned taps = 0;
  for (int64_t row = down.place; row < down.place + down.count; ++row) {
    for (int64_t column = across.place; column < across.place + across.count; ++column)
      taps |= 1U << static_cast<unsigned>(3 * row + column);
  }
  return taps;
}

// From phases x outputs x inputs x height x width, to blocks x phases x steps x a step's outputs x its inputs.
at::Tensor steps_of(const at::Tensor& weight, int64_t chunk) {
  const int64_t blocks = divide_up(weight.size(1), kBlockChannels);
  const int64_t chunks = divide_up(weight.size(2), chunk);
  return at::constant_pad_nd(weight.flatten(3),
                             {0, 0, 0, chunks * chunk - weight.size(2), 0, blocks * kBlockChannels - weight.size(1)})
      .reshape({weight.size(0), blocks, kBlockChannels, chunks, chunk, -1})
      .permute({1, 0, 3, 5, 2, 4})
      .flatten(2, 3);
}

// Puts each step's 16-byte pieces where the tensor cores look for them.
at::Tensor arranged(const at::Tensor& steps) {
  constexpr int kPieces = kChunkBytes / 16;
  const at::Tensor order = at::empty({int64_t{kBlockChannels} * kPieces}, at::kLong);
  for (int channel = 0; channel < kBlockChannels; ++channel) {
    const int row = row_of_channel(channel);
    for (int piece = 0; piece < kPieces; ++piece)
      order.data_ptr<int64_t>()[row * kPieces + swizzled(row, piece)] = channel * kPieces + piece;
  }
  return steps.reshape({-1, order.size(0), steps.size(-1) / kPieces}).index_select(1, order.to(steps.device()));
}

// The tensor cores would cut off the digits that TF32 lacks.
at::Tensor rounded(const at::Tensor& weights, at::ScalarType type) {
  constexpr int kLastDigit = 1 << 13;
  if (type != at::kFloat) return weights.to(type);
  return weights.contiguous().view(at::kInt).add(kLastDigit / 2).bitwise_and(-kLastDigit).view(at::kFloat);
}

}  // namespace

bool TiledConvolution::can_run(const graph::Convolve& convolve, size_t parts, std::array<int64_t, 2> size) {
  size_t sources = parts;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const graph::Sweep& sweep = convolve.window.at(axis);
    if (sweep.dilation != 1 || sweep.stride > 2 || size.at(axis) < sweep.stride ||
        sweep.fill != graph::Sweep::Fill::kZeros || sweep.pad_before > sweep.stride ||
        sweep.taps - sweep.pad_before > 2 * sweep.stride)
      return false;
    sources *= std::min(sweep.stride, sweep.taps);
  }
  return !convolve.depthwise && !convolve.is_of_volume() && sources + convolve.shortcut_parts <= kMaxSources &&
         !(convolve.upsample && convolve.shortcut_parts > 0);
}

TiledConvolution::TiledConvolution(const graph::Convolve& convolve, const graph::Shape& channels, at::Device device,
                                   at::ScalarType type)
    : activation_(convolve.prepare.activation),
      multiprocessors_(driver_for(device.type())->describe(device).multiprocessors) {
  const auto chunk = static_cast<int64_t>(kChunkBytes / at::elementSize(type));
  std::vector<at::Tensor> steps;
  const auto add_sources = [&](const at::Tensor& weight, const graph::Window& window, size_t first_map, size_t end_map,
                               bool is_shortcut) {
    const auto& [rows, columns] = window;
    int64_t channel = 0;
    for (size_t map = first_map; map < end_map; channel += channels[map++]) {
      for (int64_t i = 0; i < rows.stride * columns.stride; ++i) {
        const std::array first{i / columns.stride, i % columns.stride};
        const Run down(rows, first[0]);
        const Run across(columns, first[1]);
        if (down.count == 0 || across.count == 0) continue;
        sources_.push_back({map,
                            first,
                            {rows.stride, columns.stride},
                            taps_of(down, across),
                            is_shortcut ? -1 : static_cast<int>(channel)});
        steps.push_back(steps_of(weight.slice(2, channel, channel + channels[map])
                                     .slice(3, down.first_tap, rows.taps, rows.stride)
                                     .slice(4, across.first_tap, columns.taps, columns.stride),
                                 chunk));
      }
    }
  };
  const size_t parts = channels.size() - convolve.shortcut_parts;
  const at::Tensor weight = convolve.weight.to(device);
  constexpr graph::Sweep kFirstPhase{.taps = 2, .pad_before = 1};
  if (convolve.upsample) {
    add_sources(phases_of(weight).unflatten(0, {4, -1}), {kFirstPhase, kFirstPhase}, 0, parts, false);
  } else {
    add_sources(weight.unsqueeze(0), convolve.window, 0, parts, false);
  }
  if (parts < channels.size()) add_sources(convolve.shortcut.to(device).unsqueeze(0), {}, parts, channels.size(), true);
  weights_ = arranged(rounded(at::cat(steps, 2), type));
}

at::Tensor TiledConvolution::operator()(std::span<const at::Tensor> maps, const at::Tensor& scales,
                                        const Ending& ending, const at::Tensor& to,
                                        std::optional<TileShape> tile) const {
  const int zoom = ending.upsampled ? 2 : 1;
  ConvolveTiles job{.activation = activation_,
                    .weights = weights_.const_data_ptr(),
                    .images = size_of(to, 0),
                    .height = size_of(to, 1) / zoom,
                    .width = size_of(to, 2) / zoom,
                    .phases = zoom * zoom,
                    .bias = channel_values(ending.bias),
                    .residual = described(ending.residual),
                    .residual_gain = ending.residual_gain,
                    .to = described(to),
                    .multiprocessors = multiprocessors_};
  if (scales.defined()) {
    job.scales = channel_values(scales[0]);
    job.shifts = channel_values(scales[1]);
  }
  for (const auto& [index, first, strides, taps, first_channel] : sources_) {
    const at::Tensor map = maps[index].slice(1, first[0], {}, strides[0]).slice(2, first[1], {}, strides[1]);
    job.sources.at(job.source_count++) = {described(map),
                                          stride_of(map, 1),
                                          size_of(map, 1),
                                          size_of(map, 2),
                                          taps,
                                          scales.defined() ? first_channel : -1};
  }
  job.tile = tile ? *tile : best_tile(job, static_cast<int>(to.element_size()));
  at::Tensor moments = ending.takes_moments ? room_for_moments(to, job.slices()) : at::Tensor();
  job.moments = moments_in(moments);
  launch(to, kWide, job);
  return moments;
}

}  // namespace ddim::cuda
