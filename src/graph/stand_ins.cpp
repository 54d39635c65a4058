#include "graph/stand_ins.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/ranges.h>
#include <torch/library.h>

#include <sstream>

namespace ddim::graph {
namespace {

// It comes before every operator's own kernel, and LibTorch leaves it unused.
constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

thread_local const Layout* next_result = nullptr;

void skip_or_run(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  if (const Layout* layout = std::exchange(next_result, nullptr)) {
    torch::jit::drop(*stack, op.schema().arguments().size());
    stack->emplace_back(at::Tensor(at::detail::empty_strided_cpu(layout->sizes, layout->strides, at::kFloat)));
    return;
  }
  const c10::impl::ExcludeDispatchKeyGuard only_the_outermost(kKey);
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kKey), stack);
}

}  // namespace

std::string to_text(const Footprints& footprints) {
  std::string text;
  for (const auto& [number, layout] : footprints)
    text += fmt::format("{} {} {} {}\n", number, layout.sizes.size(), fmt::join(layout.sizes, " "),
                        fmt::join(layout.strides, " "));
  return text;
}

Footprints footprints_from(const std::string& text) {
  Footprints footprints;
  std::istringstream numbers(text);
  for (int64_t number = 0, rank = 0; numbers >> number >> rank;) {
    Layout& layout = footprints[number] = {Shape(rank), Shape(rank)};
    for (int64_t& size : layout.sizes) numbers >> size;
    for (int64_t& stride : layout.strides) numbers >> stride;
  }
  return footprints;
}

void StandIns::replace_next(const Layout& layout) { next_result = &layout; }

StandIns::StandIns() : listening_(kKey) {
  static const torch::Library kFallback = [] {
    torch::Library library(torch::Library::IMPL, "_", kKey, __FILE__, __LINE__);
    library.fallback(torch::CppFunction::makeFromBoxedFunction<&skip_or_run>());
    return library;
  }();
}

StandIns::~StandIns() { next_result = nullptr; }

}  // namespace ddim::graph
