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

/// A few lanes take each group of each image. Their sums are about one slice's mean, which is near enough to the
/// group's that the variance survives.
struct GroupScalesKernel {
  static constexpr int kThreads = kBlockThreads;
  /// So many lanes' sums are added up first, and then those sums.
  static constexpr int kRun = 16;
  struct Sums {
    float count;
    float distances;
    float squares;
  };
  struct Shared {
    std::array<Sums, kThreads> lanes;
    std::array<Sums, kThreads> runs;
  };

  static int blocks(const GroupScales& job) {
    return static_cast<int>(divide_up(int64_t{job.images} * job.groups * job.lanes, kThreads));
  }

  struct Lane {
    DDIM_DEVICE Lane(const GroupScales& job, int block, int thread)
        : index(thread % job.lanes), width(job.channels / job.groups) {
      const int group = block * (kThreads / job.lanes) + thread / job.lanes;
      image = group / job.groups;
      first_channel = group % job.groups * width;
    }

    int index;
    int width;
    int image;
    int first_channel;
  };

  // The first slice's, of a channel of the joined maps.
  static DDIM_DEVICE GroupScales::Part moments_of(const GroupScales& job, int image, int channel) {
    GroupScales::Part part = part_with(job.parts, channel);
    part.moments += int64_t{image} * part.slices * part.channels + channel;
    return part;
  }

  static DDIM_DEVICE Sums total_of(const Sums* sums, int count, int stride) {
    Sums total{};
    for (int i = 0; i < count; i += stride)
      total = {total.count + sums[i].count, total.distances + sums[i].distances, total.squares + sums[i].squares};
    return total;
  }

  static DDIM_DEVICE Sums gather(const GroupScales& job, const Lane& lane) {
    const int columns = std::min(lane.width, job.lanes);
    const int rows = job.lanes / columns;
    const float origin = moments_of(job, lane.image, lane.first_channel).moments->mean;
    Sums sums{};
    if (lane.index >= rows * columns) return sums;
    for (int column = lane.index % columns; column < lane.width; column += columns) {
      const GroupScales::Part part = moments_of(job, lane.image, lane.first_channel + column);
      DDIM_UNROLL_BY(4)
      for (int slice = lane.index / columns; slice < part.slices; slice += rows) {
        const Moments moments = part.moments[int64_t{slice} * part.channels];
        const float distance = moments.mean - origin;
        sums = {sums.count + moments.count, sums.distances + moments.count * distance,
                sums.squares + moments.squares + moments.count * distance * distance};
      }
    }
    return sums;
  }

  template <class Block>
  static DDIM_DEVICE void run(const GroupScales& job, const Block& block, Shared& shared) {
    const int run = job.lanes < kRun ? job.lanes : kRun;
    block.each_thread([&](int thread) {
      const Lane lane(job, block.index, thread);
      shared.lanes[thread] = lane.image < job.images ? gather(job, lane) : Sums{};
    });
    block.each_thread([&](int thread) {
      if (thread % run == 0) shared.runs[thread] = total_of(&shared.lanes[thread], run, 1);
    });
    block.each_thread([&](int thread) {
      const Lane lane(job, block.index, thread);
      if (lane.image >= job.images || lane.index >= lane.width) return;
      const Sums total = total_of(&shared.runs[thread - lane.index], job.lanes, run);
      const float offset = total.distances / total.count;
      const float centre = moments_of(job, lane.image, lane.first_channel).moments->mean + offset;
      const float variance = total.squares / total.count - offset * offset;
      const float gain = 1 / sqrtf((variance < 0 ? 0 : variance) + job.eps);
      for (int column = lane.index; column < lane.width; column += job.lanes) {
        const int channel = lane.first_channel + column;
        const float scale = gain * values_at<1>(job.scale, lane.image, channel, 1)[0];
        const float shift = values_at<1>(job.shift, lane.image, channel, 0)[0] - centre * scale;
        job.scales[int64_t{lane.image} * job.channels + channel] = scale;
        job.shifts[int64_t{lane.image} * job.channels + channel] = shift;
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
