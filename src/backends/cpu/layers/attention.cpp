#include "backends/cpu/layers/attention.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "backends/cpu/kernels/softmax_runs.h"
#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/layers/matrices.h"

namespace ddim::cpu {
namespace {

constexpr float kLog2E = std::numbers::log2e_v<float>;

// A panel of queries meets one run of keys after another, so that their scores stay in the nearest cache. Keys and
// values are the rows of the two products, which are then made ready only once for each head.
struct Method {
  explicit Method(Attention attention)
      : layer(std::move(attention)),
        target(current_target()),
        heads(layer.queries.layout.sizes[0]),
        queries(layer.queries.layout.sizes[1]),
        depth(layer.queries.layout.sizes[2]),
        keys(layer.keys.layout.sizes[1]),
        channels(layer.values.layout.sizes[2]),
        runs(divide_up(keys, kMostKeys)),
        run_length(divide_up(keys, runs)),
        int16(layer.fast && target.gains_from_int16 && std::min(queries, keys) >= kWorthRounding &&
              depth <= kMaxInt16Depth),
        paired(target.gains_from_pairs && std::min(queries, keys) >= kWorthPairing && depth >= kWorthPairing / 2) {}

  static constexpr int64_t kMostKeys = 96;
  static constexpr int64_t kWorthRounding = 64;
  static constexpr int64_t kWorthPairing = 128;

  Span run(int64_t index) const { return Span{0, keys}.part(index, runs); }
  PackedMatrix query_matrix(int64_t count) const { return {target, 1, depth, count, int16, paired}; }
  PackedMatrix weight_matrix(int64_t length, int64_t count) const { return {target, 1, length, count, int16}; }

  Attention layer;
  Target target;
  int64_t heads;
  int64_t queries;
  int64_t depth;
  int64_t keys;
  int64_t channels;
  int64_t runs;
  int64_t run_length;
  bool int16;
  bool paired;
};

// One thread's work on one head.
class Head {
 public:
  Head(const Method& method, const Frame& frame, int64_t index, Scratch& scratch)
      : method_(method), layer_(method.layer), frame_(frame), index_(index) {
    ready_keys_and_values(scratch);
    const int64_t width = method.target.panel_width;
    const std::array sizes{std::max(method.depth, method.channels) * width,
                           method.query_matrix(width).floats(),
                           method.run_length * width,
                           method.weight_matrix(method.run_length, width).floats(),
                           method.channels * width,
                           4 * width};
    float* next = scratch.work.reserve<float>(std::reduce(sizes.begin(), sizes.end()));
    std::ranges::transform(sizes, memory_.begin(), [&](int64_t size) { return std::exchange(next, next + size); });
  }

  void attend(Span queries) const {
    const auto [spare, packed_queries, scores, rounded_weights, values, tallies] = memory_;
    PackedMatrix right = method_.query_matrix(queries.size());
    right.data = packed_queries;
    const int64_t width = right.padded_columns;
    const Matrix from(layer_.queries, frame_, index_);
    transpose({queries.size(), method_.depth}, {from.at(queries.begin), from.row_stride}, {spare, width});
    for (float& value : std::span(spare, method_.depth * width)) value *= layer_.scale * kLog2E;
    for (int64_t panel = 0; panel < right.panels(); ++panel)
      pack_panel(right, panel, spare + right.start_of(panel), width, 1);

    const Tally tally{tallies, tallies + width};
    const Tally later{tallies + 2 * width, tallies + 3 * width};
    const Block block{method_.channels, width};
    for (int64_t i = 0; i < method_.runs && !(layer_.causal && method_.run(i).begin >= queries.end); ++i) {
      const Span keys = method_.run(i);
      multiply(ready_[2 * i], right, 0, right.panels(), {scores, width});
      if (layer_.mask) add_mask(keys, queries, {scores, width});
      for (int64_t key = std::max(keys.begin, queries.begin + 1); layer_.causal && key < keys.end; ++key)
        std::fill_n(scores + (key - keys.begin) * width, std::min(key - queries.begin, width), -INFINITY);
      PackedMatrix weights = method_.weight_matrix(keys.size(), queries.size());
      weights.data = weights.int16 ? rounded_weights : scores;
      weigh_keys(scores, weights, i == 0 ? tally : later);
      multiply(ready_[2 * i + 1], weights, 0, 1, {i == 0 ? values : spare, width});
      if (i > 0) join_runs(block, spare, later, values, tally);
    }
    end_runs(block, values, tally);
    const Matrix to(layer_.result, frame_, index_);
    transpose({method_.channels, queries.size()}, {values, width}, {to.at(queries.begin), to.row_stride});
  }

 private:
  void ready_keys_and_values(Scratch& scratch) {
    const int64_t length = method_.run_length;
    const int64_t channels = method_.channels;
    const PackedMatrix by_queries = method_.query_matrix(1);
    const int64_t stride = odd_lines(length);
    // Rows that are used as they are get a copy too: in place they would be too far apart for the cache.
    const int64_t key_floats = std::max(by_queries.scratch_floats(length), length * odd_lines(method_.depth));
    const int64_t value_floats = std::max(method_.weight_matrix(length, 1).scratch_floats(channels), channels * stride);
    float* const spare = scratch.rows.reserve<float>(channels * stride);
    float* memory = scratch.operands.reserve<float>(method_.runs * (key_floats + value_floats));
    scratch.pointers.resize(method_.keys + method_.runs * channels);
    const float** starts = scratch.pointers.data();
    const auto rows_at = [&](From from, int64_t count) {
      for (int64_t i = 0; i < count; ++i) starts[i] = from.data + i * from.stride;
      return Rows{std::exchange(starts, starts + count), count};
    };
    const Matrix keys(layer_.keys, frame_, index_);
    const Matrix values(layer_.values, frame_, index_);
    ready_.reserve(2 * method_.runs);
    for (int64_t i = 0; i < method_.runs; ++i, memory += key_floats + value_floats) {
      const Span run = method_.run(i);
      From own{keys.at(run.begin), keys.row_stride};
      if (!method_.int16 && !method_.paired) {
        scale_and_activate({run.size(), method_.depth}, own, {}, {}, {memory, odd_lines(method_.depth)});
        own = {memory, odd_lines(method_.depth)};
      }
      ready_.push_back(make_ready(rows_at(own, run.size()), by_queries, memory));
      float* const turned = method_.int16 ? spare : memory + key_floats;
      transpose({run.size(), channels}, {values.at(run.begin), values.row_stride}, {turned, stride});
      ready_.push_back(
          make_ready(rows_at({turned, stride}, channels), method_.weight_matrix(run.size(), 1), memory + key_floats));
    }
  }

  // A mask of the lowest float must stay finite: where it covers every key, they all count alike.
  void add_mask(Span keys, Span queries, To scores) const {
    constexpr float kLowest = std::numeric_limits<float>::lowest() / 2;
    const auto in_bits = [](float added) { return kLog2E * (added < kLowest && added > -INFINITY ? kLowest : added); };
    const Matrix mask(*layer_.mask, frame_, index_);
    for (int64_t key = keys.begin; key < keys.end; ++key, scores.data += scores.stride) {
      const float* added = mask.at(key, queries.begin);
      for (int64_t i = 0; i < queries.size(); ++i)
        scores.data[i] += in_bits(mask.column_stride == 0 ? *added : added[i]);
    }
  }

  const Method& method_;
  const Attention& layer_;
  const Frame& frame_;
  int64_t index_;
  // For each run, its keys and then its values' channels.
  std::vector<ReadyRows> ready_;
  std::array<float*, 6> memory_{};
};

}  // namespace

Layer attention_layer(const Attention& attention) {
  return [method = Method(attention)](const Turn& turn) {
    const int64_t width = method.target.panel_width;
    const int64_t panels = divide_up(method.queries, width);
    for_each_run(turn.share(turn.images() * method.heads * panels), panels, [&](int64_t index, Span run) {
      const Head head(method, turn.frames[index / method.heads], index % method.heads, turn.scratch);
      for (int64_t panel = run.begin; panel < run.end; ++panel)
        head.attend({panel * width, std::min((panel + 1) * width, method.queries)});
    });
  };
}

}  // namespace ddim::cpu
