#pragma once

#include "backends/cuda/kernels/values.h"

// The kernels that work out what a norm takes off and multiplies by.
namespace ddim::cuda {

// In order, so that every thread and every run gets the same bits.
DDIM_DEVICE float sum_of(const float* values, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];
  return sum;
}

/// A block takes one group of one image.
struct GroupScalesKernel {
  static constexpr int kThreads = 128;
  struct Shared {
    std::array<float, kThreads> sums;
    std::array<float, kThreads> squares;
  };

  static int blocks(const GroupScales& job) { return job.images * job.groups; }

  template <class Block>
  static DDIM_DEVICE void run(const GroupScales& job, const Block& block, Shared& shared) {
    const int image = block.index / job.groups;
    const int width = job.channels / job.groups;
    const int first = block.index % job.groups * width;
    const int entries = width * job.slices;
    const int busy = entries < kThreads ? entries : kThreads;
    const float values = static_cast<float>(width) * static_cast<float>(job.pixels);
    // Adds up term(pixels, mean, squares) over a thread's share of the slices and channels.
    const auto add_up = [&](int thread, auto term) {
      float sum = 0;
      for (int entry = thread; entry < entries; entry += kThreads) {
        const int slice = entry / width;
        int channel = first + entry % width;
        const GroupScales::Part part = part_with(job.parts, channel);
        const float* pair = part.moments + 2 * ((int64_t{image} * job.slices + slice) * part.channels + channel);
        const int pixels =
            start_of_slice(slice + 1, job.slices, job.pixels) - start_of_slice(slice, job.slices, job.pixels);
        sum += term(static_cast<float>(pixels), pair[0], pair[1]);
      }
      return sum;
    };
    block.each_thread([&](int thread) {
      shared.sums[thread] = add_up(thread, [](float pixels, float mean, float) { return pixels * mean; });
    });
    block.each_thread([&](int thread) {
      if (thread >= busy) return;
      const float centre = sum_of(shared.sums.data(), busy) / values;
      shared.squares[thread] = add_up(thread, [&](float pixels, float mean, float squares) {
        return squares + pixels * (mean - centre) * (mean - centre);
      });
    });
    block.each_thread([&](int thread) {
      if (thread >= width) return;
      const float centre = sum_of(shared.sums.data(), busy) / values;
      const float gain = 1 / sqrtf(sum_of(shared.squares.data(), busy) / values + job.eps);
      for (int channel = first + thread; channel < first + width; channel += kThreads) {
        const float scale = gain * values_at<1>(job.scale, image, channel, 1)[0];
        job.scales[int64_t{image} * job.channels + channel] = scale;
        job.shifts[int64_t{image} * job.channels + channel] =
            values_at<1>(job.shift, image, channel, 0)[0] - centre * scale;
      }
    });
  }
};

/// A block takes a few pixels, with a row of threads across the channels of each.
template <class T, int kCount>
struct PixelScalesKernel {
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kColumns = 16;
  static constexpr int kRows = kThreads / kColumns;
  struct Shared {
    std::array<float, kThreads> sums;
    std::array<float, kThreads> squares;
  };

  static int blocks(const PixelScales& job) {
    return static_cast<int>((int64_t{job.images} * job.pixels + kRows - 1) / kRows);
  }

  template <class Block>
  static DDIM_DEVICE void run(const PixelScales& job, const Block& block, Shared& shared) {
    const auto place_of = [&](int thread) { return int64_t{block.index} * kRows + thread / kColumns; };
    const auto is_busy = [&](int thread) { return place_of(thread) < int64_t{job.images} * job.pixels; };
    const auto add_up = [&](int thread, auto term) {
      float sum = 0;
      const auto image = static_cast<int>(place_of(thread) / job.pixels);
      for (int joined = thread % kColumns * kCount; joined < job.channels; joined += kColumns * kCount) {
        int channel = joined;
        const Map part = part_with(job.parts, channel);
        const Floats<kCount> values =
            widened(packed_at<T, kCount>(part, image, place_of(thread) % job.pixels, channel));
        DDIM_UNROLL
        for (int i = 0; i < kCount; ++i) sum += term(values[i]);
      }
      return sum;
    };
    const auto mean_of = [&](const float* sums, int thread) {
      return sum_of(sums + (thread - thread % kColumns), kColumns) / static_cast<float>(job.channels);
    };
    block.each_thread([&](int thread) {
      shared.sums[thread] = is_busy(thread) && job.norm.centred ? add_up(thread, [](float x) { return x; }) : 0;
    });
    block.each_thread([&](int thread) {
      const float centre = mean_of(shared.sums.data(), thread);
      if (is_busy(thread))
        shared.squares[thread] = add_up(thread, [&](float x) { return (x - centre) * (x - centre); });
    });
    block.each_thread([&](int thread) {
      if (!is_busy(thread) || thread % kColumns != 0) return;
      const float deviation = sqrtf(mean_of(shared.squares.data(), thread) + job.norm.eps);
      job.pairs[2 * place_of(thread)] = mean_of(shared.sums.data(), thread);
      job.pairs[2 * place_of(thread) + 1] = 1 / (deviation < job.norm.floor ? job.norm.floor : deviation);
    });
  }
};

}  // namespace ddim::cuda
