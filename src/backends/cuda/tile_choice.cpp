#include "backends/cuda/tile_choice.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ddim::cuda {
namespace {

// In clock cycles of the busiest multiprocessor.
double estimated_time(const ConvolveTiles& job, int value_bytes) {
  constexpr double kBytesPerCycle = 40;
  const auto [lines, images, sharing] = job.tile;
  double steps = 0;
  double activating = 0;
  double map_bytes = 0;
  for (int i = 0; i < job.source_count; ++i) {
    const ConvolveTiles::Source& source = job.sources.at(i);
    const int chunks = divide_up(source.map.channels * value_bytes, kChunkBytes);
    steps += chunks * std::popcount(source.taps);
    map_bytes += chunks * (lines + 2 * images) * (kTileWidth + 2) * kChunkBytes;
    if (source.first_scale >= 0) activating += chunks * (300 + 30 * (lines + 2 * images));
  }
  const double multiplying = steps * std::max(8 * lines, 100);
  const double loading = (map_bytes + sharing * steps * kStepBytes) / kBytesPerCycle;
  const double writing = 1500 + 60 * lines;
  const double item = std::max({sharing * multiplying, activating, loading, sharing * (multiplying + writing) / 2});
  // What runs beside the products slows them a little, too.
  return static_cast<double>(divide_up(job.items(), job.multiprocessors)) * (item + 0.2 * (activating + loading)) +
         writing;
}

}  // namespace

TileShape best_tile(ConvolveTiles job, int value_bytes) {
  TileShape best{};
  double least = INFINITY;
  for (const int lines : kTileLines) {
    for (const int images : {1, 2, 4}) {
      for (const int sharing : {2, 1}) {
        job.tile = {lines, images, sharing};
        const double time = job.blocks() % sharing == 0 ? estimated_time(job, value_bytes) : INFINITY;
        if (time < least) best = job.tile;
        least = std::min(least, time);
      }
    }
  }
  return best;
}

}  // namespace ddim::cuda
