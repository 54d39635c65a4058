#pragma once

#include "backends/cuda/kernels/values.h"

// The two kernels that pass over a map: one before each convolution, and one after it.
namespace ddim::cuda {

template <class T, int kCount>
struct PrepareKernel {
  static constexpr int kThreads = kBlockThreads;
  struct Shared {};

  static int blocks(const Prepare& job) { return job.tiling.images * job.tiling.slices * job.tiling.chunks; }

  template <class Block>
  static DDIM_DEVICE void run(const Prepare& job, const Block& block, Shared& /*shared*/) {
    const Tile tile(job.tiling, block.index);
    block.each_thread([&](int thread) {
      const int row = thread / job.tiling.columns;
      const int channel = (tile.first_column + thread % job.tiling.columns) * kCount;
      if (row < tile.rows && channel < job.to.channels) fill(job, tile, row, channel);
    });
  }

  static DDIM_DEVICE void fill(const Prepare& job, const Tile& tile, int row, int channel) {
    int own_channel = channel;
    const Map part = part_with(job.parts, own_channel);
    const bool is_padding = part.channels == 0;
    const Floats<kCount> scale = values_at<kCount>(is_padding ? ChannelValues{} : job.scale, tile.image, channel, 1);
    const Floats<kCount> shift = values_at<kCount>(is_padding ? ChannelValues{} : job.shift, tile.image, channel, 0);
    for (int pixel = tile.begin + row; pixel < tile.end; pixel += tile.rows) {
      const int y = job.padding[0].pixel_at(pixel / job.padded_width, job.height);
      const int x = job.padding[1].pixel_at(pixel % job.padded_width, job.width);
      Floats<kCount> values{};
      if (!is_padding && y >= 0 && x >= 0) {
        const int source = y * job.width + x;
        values = widened(packed_at<T, kCount>(part, tile.image, source, own_channel));
        if (job.pixel_scales != nullptr) {
          const float* pair = job.pixel_scales + 2 * (int64_t{tile.image} * job.height * job.width + source);
          DDIM_UNROLL
          for (int i = 0; i < kCount; ++i) values[i] = (values[i] - pair[0]) * pair[1];
        }
        with_activation(job.activation, [&](auto activate) {
          DDIM_UNROLL
          for (int i = 0; i < kCount; ++i) values[i] = activate(values[i] * scale[i] + shift[i]);
        });
      }
      packed_at<T, kCount>(job.to, tile.image, pixel, channel) = narrowed<T, kCount>(values);
    }
  }
};

template <class T, int kCount>
struct FinishKernel {
  static constexpr int kThreads = kBlockThreads;
  // The moments of each thread's pixels.
  struct Shared {
    std::array<float, size_t{kThreads} * kCount> means;
    std::array<float, size_t{kThreads} * kCount> squares;
  };

  static int blocks(const Finish& job) { return job.tiling.images * job.tiling.slices * job.tiling.chunks; }

  template <class Block>
  static DDIM_DEVICE void run(const Finish& job, const Block& block, Shared& shared) {
    const Tile tile(job.tiling, block.index);
    block.each_thread([&](int thread) {
      const int row = thread / job.tiling.columns;
      const int channel = (tile.first_column + thread % job.tiling.columns) * kCount;
      if (row < tile.rows && tile.begin + row < tile.end && channel < job.to.channels)
        sweep(job, tile, row, channel, &shared.means[thread * kCount], &shared.squares[thread * kCount]);
    });
    if (job.moments == nullptr) return;
    block.each_thread([&](int thread) {
      const int channel = tile.first_column * kCount + thread;
      if (thread < job.tiling.columns * kCount && channel < job.to.channels) join(job, tile, thread, channel, shared);
    });
  }

  static DDIM_DEVICE Floats<kCount> read(const Finish& job, int image, int pixel, int channel) {
    if (job.upsampled_width == 0) return widened(packed_at<T, kCount>(job.from, image, pixel, channel));
    const int y = pixel / job.upsampled_width;
    const int x = pixel % job.upsampled_width;
    const int source = (y + 1) / 2 * (job.upsampled_width / 2 + 1) + (x + 1) / 2;
    const int phase = y % 2 * 2 + x % 2;
    return widened(packed_at<T, kCount>(job.from, image, source, phase * (job.from.channels / 4) + channel));
  }

  // Sums are taken about the first value, so that a large mean does not swallow the variance.
  static DDIM_DEVICE void sweep(const Finish& job, const Tile& tile, int row, int channel, float* means,
                                float* squares) {
    const Floats<kCount> bias = values_at<kCount>(job.bias, tile.image, channel, 0);
    Floats<kCount> origin{};
    Floats<kCount> sum{};
    Floats<kCount> sum_of_squares{};
    float count = 0;
    for (int pixel = tile.begin + row; pixel < tile.end; pixel += tile.rows, ++count) {
      Floats<kCount> values = read(job, tile.image, pixel, channel);
      Floats<kCount> residual{};
      if (job.residual.data != nullptr)
        residual = widened(packed_at<T, kCount>(job.residual, tile.image, pixel, channel));
      DDIM_UNROLL
      for (int i = 0; i < kCount; ++i) values[i] += bias[i] + job.residual_gain * residual[i];
      const Packed<T, kCount> rounded = narrowed<T, kCount>(values);
      if (job.to.data != nullptr) packed_at<T, kCount>(job.to, tile.image, pixel, channel) = rounded;
      values = widened(rounded);
      if (count == 0) origin = values;
      DDIM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        sum[i] += values[i] - origin[i];
        sum_of_squares[i] += (values[i] - origin[i]) * (values[i] - origin[i]);
      }
    }
    DDIM_UNROLL
    for (int i = 0; i < kCount; ++i) {
      means[i] = origin[i] + sum[i] / count;
      squares[i] = sum_of_squares[i] - sum[i] * sum[i] / count;
    }
  }

  // Row by row, so that the order of the sums is fixed.
  static DDIM_DEVICE void join(const Finish& job, const Tile& tile, int place, int channel, const Shared& shared) {
    const int pixels = tile.end - tile.begin;
    const int rows = pixels < tile.rows ? pixels : tile.rows;
    const int stride = job.tiling.columns * kCount;
    const int fewest = pixels / tile.rows;
    const int longer_rows = pixels % tile.rows;
    const auto count_in = [&](int row) { return static_cast<float>(fewest + (row < longer_rows ? 1 : 0)); };
    const float origin = shared.means[place];
    float sum = 0;
    for (int row = 0; row < rows; ++row) sum += count_in(row) * (shared.means[row * stride + place] - origin);
    const float mean = origin + sum / static_cast<float>(pixels);
    float squares = 0;
    for (int row = 0; row < rows; ++row) {
      const float distance = shared.means[row * stride + place] - mean;
      squares += shared.squares[row * stride + place] + count_in(row) * distance * distance;
    }
    job.moments[(int64_t{tile.image} * job.tiling.slices + tile.slice) * job.to.channels + channel] = {
        static_cast<float>(pixels), mean, squares};
  }
};

}  // namespace ddim::cuda
