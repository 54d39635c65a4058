#include "backends/cuda/simulated/tiles.h"

#include <ATen/ATen.h>

#include <bit>

#include "graph/interpreter.h"

namespace ddim::simulated {
namespace {

using at::Tensor;
using cuda::ConvolveTiles;

// Images x channels x height x width.
Tensor planes_of(const cuda::Map& map, at::ScalarType type, int images, int height, int width, int64_t row_stride) {
  return at::from_blob(map.data, {images, map.channels, height, width},
                       {map.image_stride, 1, row_stride, map.pixel_stride}, type);
}

Tensor per_channel(const cuda::ChannelValues& values, int images, int first, int count) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is only read.
  return at::from_blob(const_cast<float*>(values.data) + first, {images, count, 1, 1}, {values.image_stride, 1, 1, 1});
}

// With a rim of one pixel around the result's.
Tensor activated(const ConvolveTiles& job, const ConvolveTiles::Source& source, at::ScalarType type) {
  TORCH_CHECK(source.map.pixel_stride % cuda::kWide == 0 && source.row_stride % cuda::kWide == 0 &&
                  source.map.image_stride % cuda::kWide == 0,
              "the copy engine needs strides of whole pieces");
  Tensor x = planes_of(source.map, type, job.images, source.height, source.width, source.row_stride).to(at::kFloat);
  if (source.first_scale >= 0) {
    x = x * per_channel(job.scales, job.images, source.first_scale, source.map.channels) +
        per_channel(job.shifts, job.images, source.first_scale, source.map.channels);
    x = graph::evaluate({graph::Activate{job.activation}, {}, x.sizes().vec()}, {x}).to(type).to(at::kFloat);
  }
  return at::constant_pad_nd(x, {1, job.width + 1 - source.width, 1, job.height + 1 - source.height});
}

// Phases x outputs x steps x a chunk's inputs.
Tensor weights_of(const ConvolveTiles& job, at::ScalarType type, int chunk) {
  constexpr int kPieces = cuda::kChunkBytes / 16;
  int steps = 0;
  for (int i = 0; i < job.source_count; ++i)
    steps += divide_up(job.sources.at(i).map.channels, chunk) * std::popcount(job.sources.at(i).taps);
  std::vector<int64_t> places;
  for (int channel = 0; channel < cuda::kBlockChannels; ++channel) {
    const int row = cuda::row_of_channel(channel);
    for (int piece = 0; piece < kPieces; ++piece) places.push_back(row * kPieces + cuda::swizzled(row, piece));
  }
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is only read.
  return at::from_blob(const_cast<void*>(job.weights),
                       {int64_t{job.blocks()} * steps, std::ssize(places), chunk / kPieces}, type)
      .index_select(1, at::tensor(places))
      .view({-1, job.phases, steps, cuda::kBlockChannels, chunk})
      .permute({1, 0, 3, 2, 4})
      .flatten(1, 2)
      .narrow(1, 0, job.to.channels)
      .to(at::kFloat);
}

Tensor products_of(const ConvolveTiles& job, at::ScalarType type, const Tensor& weights, int phase) {
  const int64_t chunk = weights.size(2);
  Tensor sums = at::zeros({}, at::kFloat);
  int64_t step = 0;
  for (int i = 0; i < job.source_count; ++i) {
    const ConvolveTiles::Source& source = job.sources.at(i);
    std::vector<int64_t> taps;
    for (unsigned tap = 0; tap < 9; ++tap) {
      if ((source.taps >> tap & 1U) != 0) taps.push_back(tap + phase / 2 * 3 + phase % 2);
    }
    const int64_t chunks = divide_up(source.map.channels, chunk);
    const Tensor own = weights.narrow(1, step, chunks * std::ssize(taps)).unflatten(1, {chunks, -1}).mT().flatten(1, 2);
    step += chunks * std::ssize(taps);
    const Tensor filter = at::zeros({own.size(0), own.size(1), 9}, at::kFloat).index_copy_(2, at::tensor(taps), own);
    sums =
        sums + at::conv2d(activated(job, source, type), filter.narrow(1, 0, source.map.channels).unflatten(2, {3, 3}));
  }
  return sums;
}

void write_moments(const ConvolveTiles& job, const Tensor& sums, int phase) {
  const Tensor moments = at::from_blob(job.moments, {job.images, job.slices(), job.to.channels, 3});
  int slice = phase;
  for (const Tensor& rows : sums.split(job.tile.rows(), 2)) {
    for (const Tensor& tile : rows.split(cuda::kTileWidth, 3)) {
      const Tensor pixels = tile.flatten(2);
      const Tensor mean = pixels.mean(2);
      moments.select(1, slice).copy_(
          at::stack({at::full_like(mean, pixels.size(2)), mean, (pixels - mean.unsqueeze(2)).square().sum(2)}, 2));
      slice += job.phases;
    }
  }
}

}  // namespace

void convolve_tiles(const ConvolveTiles& job, cuda::Storage storage) {
  const c10::InferenceMode inference;
  const at::ScalarType type = std::array{at::kFloat, at::kHalf, at::kBFloat16}.at(static_cast<size_t>(storage));
  const Tensor weights = weights_of(job, type, cuda::kChunkBytes / static_cast<int>(at::elementSize(type)));
  const int zoom = job.phases == 1 ? 1 : 2;
  for (int phase = 0; phase < job.phases; ++phase) {
    const auto phase_of = [&](const cuda::Map& map) {
      return planes_of(map, type, job.images, job.height * zoom, job.width * zoom, map.pixel_stride * job.width * zoom)
          .slice(2, phase / 2, {}, zoom)
          .slice(3, phase % 2, {}, zoom);
    };
    Tensor sums = products_of(job, type, weights[phase], phase);
    if (job.bias.data != nullptr) sums += per_channel(job.bias, job.images, 0, job.to.channels);
    if (job.residual.data != nullptr) sums.add_(phase_of(job.residual).to(at::kFloat), job.residual_gain);
    phase_of(job.to).copy_(sums);
    if (job.moments != nullptr) write_moments(job, sums, phase);
  }
}

}  // namespace ddim::simulated
