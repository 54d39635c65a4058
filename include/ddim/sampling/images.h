#pragma once

#include <span>
#include <string>
#include <vector>

#include "ddim/base/network.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/rows.h"
#include "ddim/sampling/training.h"

namespace ddim {

constexpr int64_t kMaxCount = 10'000'000;

/// What a network takes after x and t.
struct Conditioning {
  Rows labels{};
  std::vector<Rows> conditions{};
};

/// How images start from existing ones. The parts apply in this order.
struct Edit {
  Rows originals{};
  /// How much of an original is left once it is mixed with the start noise.
  double alpha_bar = 1;
  /// Run first, with these labels and this guidance.
  Plan inversion{};
  std::vector<int64_t> source_classes{};
  double source_guidance = 1;
  /// Hears how each run of its refinements ended, from several threads at once.
  std::function<void(int64_t index, RefinementReport)> observe_refinement{};
  /// If defined, an image stays its original wherever this is false.
  at::Tensor mask{};
};

/// A request: images `first` to `first + count - 1` of a seed, and what makes each of them itself.
struct Images {
  uint32_t seed = 0;
  int64_t first = 0;
  int64_t count = 16;
  /// In place of the seed's start noise.
  Rows noise{};
  /// Image i takes class i of the list, cycling. Empty for a model that takes no label.
  std::vector<int64_t> classes{};
  /// In place of those classes.
  Rows labels{};
  double guidance = 1;
  /// Further inputs of the model.
  std::vector<Rows> conditions{};
  /// What guidance moves away from. Without labels it has the null class, or if there is none the images' own labels.
  /// Without conditions it has theirs.
  Conditioning negative{};
  Edit edit{};

  std::vector<int64_t> indices() const;
  Conditioning conditioning() const;
  /// `length` of these images, after the first `offset`.
  Images part(int64_t offset, int64_t length) const;
};

/// Takes finished samples, in any order and from several threads at once.
using Receiver = std::function<void(std::span<const int64_t> indices, const at::Tensor& samples)>;

/// Sees each step, in the same way. The tensors are on the sampler's device. A batch that is made again is seen again.
using Watcher = std::function<void(std::span<const int64_t> indices, const StepReport& step)>;

/// The label of each of those images, as they take the classes in turn. Undefined if there are none.
at::Tensor labels_of(const std::vector<int64_t>& classes, std::span<const int64_t> indices);

}  // namespace ddim
