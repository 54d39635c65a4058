#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <deque>
#include <span>
#include <string>
#include <variant>

#include "graph/layout.h"
#include "graph/parameters.h"

// A network's work on one image, with every shape fixed. A "map" is 1 x C x H x W, or 1 x C x H. A
// volume of 1 x C x D x H x W is viewed as a map of its D "slices", one above the other.
namespace ddim::graph {

using Value = int;
constexpr Value kAbsent = -1;

struct Input {
  int index;
};

struct Constant {
  at::Tensor tensor;
};

/// Any ATen operator, without side effects: a tensor that it would write to is copied first.
struct Call {
  /// Where an input goes among the arguments. `element` is its place in a list, or -1.
  struct Slot {
    size_t argument;
    int element;
    bool operator==(const Slot&) const = default;
  };
  c10::OperatorHandle op;
  std::vector<c10::IValue> arguments;
  std::vector<Slot> slots;
  /// Which of the tensors that the operator returns.
  size_t result = 0;

  /// Without its namespace, or the mark of an in-place form.
  std::string name() const;
};

/// Any reshape, permutation, slice or broadcast, as a layout over its input's row-major order.
struct View {
  Layout layout;
};

struct Concat {
  int64_t axis;
};

/// Only the window's padding counts.
struct Pad {
  Window window;
};

/// Repeats each pixel of a map.
struct Upsample {
  std::array<int64_t, 2> factors;
};

/// Of two inputs, which broadcast.
struct Arithmetic {
  Operation operation;
};

struct Activate {
  Activation activation;
};

/// The inputs of `Prepare` and `Convolve`. Those before the parts may be absent; the first three have a value a
/// channel.
enum Role : size_t { kScale, kShift, kBias, kResidual, kFirstPart };

/// Joins maps along their channels, normalises, scales, shifts and activates.
struct Prepare {
  Norm norm{};
  Activation activation{};

  bool operator==(const Prepare&) const = default;
};

/// Prepares its input, convolves, and adds the bias and the residual.
struct Convolve {
  Prepare prepare{};
  /// Whether each pixel is repeated 2 x 2 first. The window is then 3 x 3, with a padding of 1.
  bool upsample = false;
  Window window{};
  /// Of the input. The window stays within a slice, and reads the channels of those that `depth` picks, joined.
  int64_t slices = 1;
  Sweep depth{};
  /// Outputs x inputs x height x width.
  at::Tensor weight{};
  /// Whether each output has one input, its own channel.
  bool depthwise = false;
  /// Whether the model has it as a linear layer, which PyTorch on a GPU rounds less than a convolution.
  bool was_linear = false;
  float residual_gain = 1;
  /// Whether 16 bits cannot serve it.
  bool needs_float32 = false;
  /// The weight of a 1 x 1 convolution that is added too. Its maps are the last so many inputs, after the parts.
  at::Tensor shortcut{};
  size_t shortcut_parts = 0;

  bool is_of_volume() const { return slices > 1 || depth != Sweep{}; }
  bool is_pointwise() const { return window == Window{} && depth == Sweep{} && !depthwise; }
};

/// B x M x K times B x K x N.
struct MatMul {};

struct Softmax {
  int64_t axis;
};

/// softmax(scale * Q K + mask) V, of B x M x D, B x D x N and B x N x E. The mask, if there is one, is the fourth
/// input. It has three axes, and broadcasts. A query whose keys it all hides gets zeros.
struct Attention {
  float scale;
  /// Whether a query sees no key beyond its own place. It then has no mask.
  bool causal = false;
};

using Op = std::variant<Input, Constant, Call, View, Concat, Pad, Upsample, Arithmetic, Activate, Prepare, Convolve,
                        MatMul, Softmax, Attention>;

/// How often a value changes. By step, it depends on the timestep and perhaps the label, so many images share it. By
/// request, it depends on the conditions and perhaps the label, so all of an image's steps share it. The rest is
/// worked out by image, at every call. A value has the bits of all its inputs.
enum class Varies : unsigned { kNever = 0, kByLabel = 0b001, kByStep = 0b011, kByRequest = 0b101, kByImage = 0b111 };

constexpr Varies operator|(Varies a, Varies b) { return Varies{static_cast<unsigned>(a) | static_cast<unsigned>(b)}; }

struct Node {
  Op op;
  std::vector<Value> inputs;
  Shape shape;
  at::ScalarType type = at::kFloat;
  Varies varies = Varies::kNever;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  std::span<const Value> shortcut_parts() const {
    return std::span(inputs).last(as<Convolve>() != nullptr ? as<Convolve>()->shortcut_parts : 0);
  }
  std::span<const Value> parts() const {
    return std::span(inputs).first(inputs.size() - shortcut_parts().size()).subspan(kFirstPart);
  }
};

class Graph {
 public:
  std::vector<Value> outputs;

  /// The node varies at least as much as its inputs. References to other nodes stay valid.
  Value add(Node node);
  /// Makes the users of `old` read `value` instead, which has as many elements.
  void replace(Value old, Value value);
  /// Drops the nodes that no output needs, and puts each of the rest after its inputs.
  void tidy();

  Node& operator[](Value value) { return nodes_[value]; }
  const Node& operator[](Value value) const { return nodes_[value]; }
  Value size() const { return static_cast<Value>(nodes_.size()); }
  /// How many times each node is an input or an output.
  std::vector<int> count_uses() const;

 private:
  std::deque<Node> nodes_;
};

}  // namespace ddim::graph
