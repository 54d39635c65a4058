#include "backends/cpu/layers/source.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backends/cpu/kernels/reductions.h"

namespace ddim::cpu {

using Over = graph::Norm::Over;

namespace {

int64_t moment_runs(int64_t pixels) {
  constexpr int64_t kPixelsPerRun = 128;
  constexpr int64_t kMaxRuns = 64;
  return std::min(
      pixels, std::clamp(static_cast<int64_t>(std::bit_floor<uint64_t>(pixels / kPixelsPerRun)), int64_t{2}, kMaxRuns));
}

int64_t moment_stride(const Map& map) { return round_up(map.channels, kCacheLine / sizeof(float)); }

}  // namespace

int64_t moment_floats(const Map& map) { return moment_runs(map.pixels()) * 2 * moment_stride(map); }

Layer moments_layer(const Map& map, Address moments) {
  const int64_t runs = moment_runs(map.pixels());
  return [=](const Turn& turn) {
    const Span own = turn.share(turn.images() * runs);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Frame& frame = turn.frames[i / runs];
      const Span pixels = Span{0, map.pixels()}.part(i % runs, runs);
      float* means = moments.in(frame) + i % runs * 2 * moment_stride(map);
      column_moments({pixels.size(), map.channels}, {map.pixel(frame, pixels.begin), map.pixel_stride}, means,
                     means + moment_stride(map));
    }
  };
}

int64_t Source::channels() const {
  int64_t total = 0;
  for (const Part& part : parts) total += part.map.channels;
  return total;
}

bool Source::only_joins() const {
  return !scale && !shift && norm.over == Over::kNothing && activation.kind == graph::Activation::Kind::kNone;
}

SourceReader::SourceReader(const Source& source, const Turn& turn, float* factors)
    : source_(source), turn_(turn), channels_(source.channels()) {
  if (source.scale || source.shift || source.norm.over != Over::kNothing) {
    scale_ = factors;
    shift_ = factors + channels_;
  }
}

void SourceReader::fold_in_group_norm(const Frame& frame) {
  const Span all{0, source_.height() * source_.width()};
  const int64_t runs = moment_runs(all.size());
  turn_.scratch.sums.assign(2 * channels_, 0);
  double* const sums = turn_.scratch.sums.data();
  double* const squares = sums + channels_;
  int64_t first = 0;
  for (const Source::Part& part : source_.parts) {
    const int64_t channels = part.map.channels;
    for (int64_t run = 0; run < runs; ++run) {
      const auto pixels = static_cast<double>(all.part(run, runs).size());
      const float* means = part.moments.in(frame) + run * 2 * moment_stride(part.map);
      const float* spreads = means + moment_stride(part.map);
      for (int64_t c = 0; c < channels; ++c) {
        sums[first + c] += pixels * means[c];
        squares[first + c] += pixels * means[c] * means[c] + spreads[c];
      }
    }
    first += channels;
  }

  const int64_t size = channels_ / source_.norm.groups;
  const double share = 1 / static_cast<double>(size * all.size());
  for (int64_t group = 0; group < channels_; group += size) {
    double mean = 0;
    double square = 0;
    for (int64_t c = group; c < group + size; ++c) {
      mean += sums[c] * share;
      square += squares[c] * share;
    }
    const auto gain = static_cast<float>(1 / std::sqrt(std::max(square - mean * mean, 0.0) + source_.norm.eps));
    for (int64_t c = group; c < group + size; ++c) {
      scale_[c] *= gain;
      shift_[c] -= static_cast<float>(mean) * scale_[c];
    }
  }
}

void SourceReader::compute_factors(const Frame& frame) {
  const auto fill = [&](const std::optional<Array>& given, float otherwise, float* to) {
    given ? std::copy_n(given->in(frame), channels_, to) : std::fill_n(to, channels_, otherwise);
  };
  fill(source_.scale, 1, scale_);
  fill(source_.shift, 0, shift_);
  if (source_.norm.over == Over::kGroups) fold_in_group_norm(frame);
}

void SourceReader::read(int64_t image, Span pixels, To to) {
  const Frame& frame = turn_.frames[image];
  if (scale_ != nullptr && std::exchange(image_, image) != image) compute_factors(frame);
  Scaling scaling = source_.norm.over == Over::kPixel ? pixel_norms(frame, pixels) : Scaling{};
  int64_t first = 0;
  for (const Source::Part& part : source_.parts) {
    if (scale_ != nullptr) {
      scaling.scale = scale_ + first;
      scaling.shift = shift_ + first;
    }
    scale_and_activate({pixels.size(), part.map.channels}, {part.map.pixel(frame, pixels.begin), part.map.pixel_stride},
                       scaling, source_.activation, {to.data + first, to.stride});
    first += part.map.channels;
  }
}

Scaling SourceReader::pixel_norms(const Frame& frame, Span pixels) const {
  const int64_t count = pixels.size();
  const graph::Norm norm = source_.norm;
  const float share = 1 / static_cast<float>(channels_);
  turn_.scratch.pixels.assign(2 * count, 0);
  float* const means = turn_.scratch.pixels.data();
  float* const squares = means + count;
  const auto rows_of = [&](const Map& map) { return From{map.pixel(frame, pixels.begin), map.pixel_stride}; };
  if (norm.centred) {
    for (const Source::Part& part : source_.parts) add_row_sums({count, part.map.channels}, rows_of(part.map), means);
    for (int64_t i = 0; i < count; ++i) means[i] *= share;
  }
  for (const Source::Part& part : source_.parts)
    add_row_squares({count, part.map.channels}, rows_of(part.map), means, squares);
  for (int64_t i = 0; i < count; ++i) {
    squares[i] = 1 / std::max(std::sqrt(squares[i] * share + norm.eps), norm.floor);
    means[i] *= -squares[i];
  }
  return {.row_scale = squares, .row_shift = means};
}

Layer prepare_layer(const Source& source, const Map& to) {
  constexpr int64_t kFloatsAtOnce = 4096;
  const int64_t step = divide_up(kFloatsAtOnce, to.channels);
  return [=](const Turn& turn) {
    SourceReader reader(source, turn, turn.scratch.rows.reserve<float>(2 * to.channels));
    for_each_run(turn.share(turn.images() * to.pixels()), to.pixels(), [&](int64_t image, Span run) {
      for (int64_t pixel = run.begin; pixel < run.end; pixel += step) {
        reader.read(image, {pixel, std::min(pixel + step, run.end)},
                    {to.pixel(turn.frames[image], pixel), to.channels});
      }
    });
  };
}

}  // namespace ddim::cpu
