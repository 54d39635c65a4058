#pragma once

#include <span>
#include <string>
#include <vector>

#include "ddim/base/network.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/training.h"

namespace ddim {

constexpr int64_t kMaxCount = 10'000'000;

/// Gives a row for each of the images. It is called from several threads at once.
using Rows = std::function<at::Tensor(std::span<const int64_t> indices)>;

/// Row i for image i, as float32 if it holds floats. A single row serves every image; otherwise an image
/// beyond the last row is an error.
Rows rows_of(at::Tensor array);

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

/// What makes each image itself. Image i takes row i of an array, and class i of the list, cycling.
struct Images {
  uint32_t seed = 0;
  int64_t first = 0;
  int64_t count = 16;
  /// In place of the seed's start noise.
  Rows noise{};
  /// Empty for a model that takes no label.
  std::vector<int64_t> classes{};
  double guidance = 1;
  /// Further inputs of the model. One with a single row serves every image.
  std::vector<at::Tensor> conditions{};
  Edit edit{};

  std::vector<int64_t> indices() const;
};

/// The label of each of those images.
at::Tensor labels_of(const std::vector<int64_t>& classes, std::span<const int64_t> indices);

/// Refuses images that the model cannot make as they are described.
void check_images(const Training& training, const Images& images, std::span<const int64_t> indices);

}  // namespace ddim
