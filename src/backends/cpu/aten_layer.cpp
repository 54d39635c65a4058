#include "backends/cpu/aten_layer.h"

#include "base/aten_threads.h"
#include "ddim/base/error.h"
#include "graph/interpreter.h"

namespace ddim::cpu {
namespace {

// ATen's own threads would make its sums depend on their number. So an operator is cut, by its shape alone, along an
// axis on which it treats each place by itself, and the team shares the pieces.
struct Cut {
  int64_t axis = 0;
  int64_t pieces = 1;
};

// Resizing and pooling end in the number of axes that they work on.
bool keeps_channels_apart(const graph::Node& node) {
  const std::string name = node.as<graph::Call>()->name();
  const bool resizes = name.find("upsample") != std::string::npos || name.find("_pool") != std::string::npos;
  return resizes && node.inputs.size() == 1 &&
         name.find(fmt::format("{}d", std::ssize(node.shape) - 2)) != std::string::npos;
}

Cut cut_of(const graph::Node& node, const graph::Layout& result) {
  constexpr int64_t kPieceValues = 1 << 14;
  constexpr int64_t kPieceChannels = 16;
  const graph::Call* call = node.as<graph::Call>();
  const int64_t wanted = graph::element_count(node.shape) / kPieceValues;
  if (call == nullptr || wanted < 2) return {};
  if (keeps_channels_apart(node)) return {1, std::min(wanted, divide_up(node.shape[1], kPieceChannels))};
  const auto is_out = [](const c10::Argument& argument) { return argument.is_out(); };
  if (!call->op.hasTag(at::Tag::pointwise) || std::ranges::any_of(call->op.schema().arguments(), is_out)) return {};
  const Shape order = result.axis_order();
  const int64_t axis =
      *std::ranges::max_element(order, {}, [&](int64_t each) { return std::min(node.shape[each], wanted); });
  return {axis, std::min(wanted, node.shape[axis])};
}

}  // namespace

Layer aten_layer(const graph::Node& node, const std::vector<std::variant<at::Tensor, Slot>>& operands,
                 const Slot& result) {
  return [=, cut = cut_of(node, result.layout)](const Turn& turn) {
    const c10::InferenceMode inference;
    const AtenThreads serial(1);
    const Span own = turn.share(turn.images() * cut.pieces);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Frame& frame = turn.frames[i / cut.pieces];
      const auto piece_of = [&](const at::Tensor& whole) {
        // Operands broadcast, so their axes count from the last.
        const int64_t axis = cut.axis - std::ssize(node.shape);
        if (cut.pieces == 1 || whole.dim() < -axis || whole.size(axis) == 1) return whole;
        const Span part = Span{0, whole.size(axis)}.part(i % cut.pieces, cut.pieces);
        return whole.narrow(axis, part.begin, part.size());
      };
      std::vector<at::Tensor> inputs;
      inputs.reserve(operands.size());
      for (const auto& operand : operands) {
        const Slot* slot = std::get_if<Slot>(&operand);
        inputs.push_back(piece_of(slot != nullptr ? slot->in(frame) : std::get<at::Tensor>(operand)));
      }
      const at::Tensor value = graph::evaluate(node, inputs);
      const at::Tensor to = piece_of(result.in(frame));
      // A copy would broadcast it.
      if (value.sizes() != to.sizes())
        throw Error("a shape in the model depends on a tensor's values; use `engine` libtorch");
      to.copy_(value);
    }
  };
}

}  // namespace ddim::cpu
