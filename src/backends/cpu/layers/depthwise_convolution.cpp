#include "backends/cpu/layers/convolution_methods.h"
#include "backends/cpu/layers/row_ring.h"

namespace ddim::cpu {

ConvolutionLayer depthwise_convolution(const Convolution& layer, Pool& pool) {
  const graph::Sweep down = layer.window[0];
  const graph::Sweep across = layer.window[1];
  const Map result = layer.result;
  const int64_t channels = result.channels;
  const int64_t taps = down.taps * across.taps;
  float* const weights = pool.take(taps * channels);

  const auto run = [=](const Turn& turn) {
    RowRing ring(layer, window_geometry(layer, down.span()), turn);
    std::vector<const float*>& starts = turn.scratch.pointers;
    starts.resize(taps);
    const Block block{result.width, channels};
    float* const sums = turn.scratch.work.reserve<float>(block.rows * block.length);
    const Span lines = turn.share(turn.images() * result.height);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t y = line % result.height;
      for (int64_t tap = 0; tap < taps; ++tap) {
        starts[tap] = ring.row(line / result.height, y * down.stride + tap / across.taps * down.dilation) +
                      tap % across.taps * across.dilation * channels;
      }
      weighted_sum(block, starts, across.stride * channels, weights, {sums, channels});
      const Frame& frame = turn.frames[line / result.height];
      add_bias(block, {sums, channels}, layer.ending(frame, y * result.width, 0),
               {result.pixel(frame, y * result.width), channels});
    }
  };
  const auto pack = [=](const float* stored, Pages&) {
    for (int64_t i = 0; i < taps * channels; ++i) weights[i % taps * channels + i / taps] = stored[i];
  };
  return {.run = run, .pack = pack, .method = "depthwise"};
}

}  // namespace ddim::cpu
