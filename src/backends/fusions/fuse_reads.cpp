#include "backends/fusions/fusions.h"
#include "graph/passes/match.h"

namespace ddim::graph {
namespace {

// A value, said as a `Prepare` of earlier ones.
struct Reading {
  std::vector<Value> parts;
  Prepare prepare{};
  Value scale = kAbsent;
  Value shift = kAbsent;

  bool is_normalised() const { return prepare.norm.over != Norm::Over::kNothing; }
  bool is_activated() const { return prepare.activation.kind != Activation::Kind::kNone; }

  void store_in(Node& node) const {
    node.inputs.resize(kFirstPart, kAbsent);
    node.inputs[kScale] = scale;
    node.inputs[kShift] = shift;
    node.inputs.insert(node.inputs.end(), parts.begin(), parts.end());
  }
};

bool can_take_over(const Convolve& convolve, const Pad& pad) {
  return !convolve.is_of_volume() &&
         std::ranges::equal(convolve.window, pad.window, [](const Sweep& own, const Sweep& other) {
           return !own.is_padded() || other.fill == Sweep::Fill::kZeros;
         });
}

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph), uses_(graph.count_uses()) {}

  void run() {
    // Inputs come first, so each reading is built from finished ones.
    for (Value value = 0; value < std::ssize(uses_); ++value) {
      Node& node = graph_[value];
      if (auto* convolve = std::get_if<Convolve>(&node.op)) fuse_into(node, *convolve);
      const Reading& reading = readings_.emplace_back(describe(value));
      if (reading.is_normalised()) {
        node.op = reading.prepare;
        node.inputs.clear();
        reading.store_in(node);
      }
    }
  }

 private:
  // Each user repeats the work that it takes over, which for an activation costs more than it saves.
  Reading take_over(Value value) const {
    const Reading& reading = readings_[value];
    return uses_[value] == 1 || !reading.is_activated() ? reading : Reading{{value}};
  }

  Reading before_activation(Value value) const {
    return readings_[value].is_activated() ? Reading{{value}} : readings_[value];
  }

  std::vector<Value> parts_of(Value value) const {
    const Node& node = graph_[value];
    if (node.as<Concat>() == nullptr || node.as<Concat>()->axis != 1) return {value};
    std::vector<Value> parts;
    for (const Value input : node.inputs) std::ranges::copy(parts_of(input), std::back_inserter(parts));
    return parts;
  }

  Reading describe(Value value) {
    const Node& node = graph_[value];
    if (!is_map(node.shape)) return {{value}};
    if (const Prepare* norm = node.as<Prepare>()) return {parts_of(node.parts()[0]), *norm};
    if (const Activate* activate = node.as<Activate>()) {
      Reading reading = before_activation(node.inputs[0]);
      reading.prepare.activation = activate->activation;
      return reading;
    }
    if (const std::optional<ChannelStep> step = as_channel_step(graph_, value)) {
      Builder build(graph_);
      Reading reading = before_activation(step->map);
      reading.scale = build.product(reading.scale, step->scale);
      reading.shift =
          build.sum(reading.shift == kAbsent ? kAbsent : build.product(reading.shift, step->scale), step->shift);
      return reading;
    }
    return {parts_of(value)};
  }

  void fuse_into(Node& node, Convolve& convolve) {
    Value input = node.parts()[0];
    if (const Pad* pad = graph_[input].as<Pad>(); pad != nullptr && can_take_over(convolve, *pad)) {
      for (size_t axis = 0; axis < 2; ++axis) {
        if (!convolve.window[axis].is_padded()) convolve.window[axis].fill = pad->window[axis].fill;
        convolve.window[axis].pad_before += pad->window[axis].pad_before;
        convolve.window[axis].pad_after += pad->window[axis].pad_after;
      }
      input = graph_[input].inputs[0];
    }
    constexpr Sweep kSame{.taps = 3, .pad_before = 1, .pad_after = 1};
    const Upsample* upsample = graph_[input].as<Upsample>();
    convolve.upsample = upsample != nullptr && !convolve.depthwise &&
                        upsample->factors == std::array<int64_t, 2>{2, 2} && convolve.window == Window{kSame, kSame} &&
                        graph_[input].shape[2] % (2 * convolve.slices) == 0;
    if (convolve.upsample) input = graph_[input].inputs[0];
    const Reading reading = take_over(input);
    convolve.prepare = reading.prepare;
    reading.store_in(node);
  }

  Graph& graph_;
  std::vector<int> uses_;
  std::vector<Reading> readings_;
};

}  // namespace

void fuse_reads(Graph& graph) {
  Fuser(graph).run();
  graph.tidy();
}

}  // namespace ddim::graph
