#include "ddim/runtime/choose_images.h"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>

#include "base/finite.h"
#include "base/text.h"
#include "ddim/base/error.h"
#include "io/npy.h"

namespace ddim {
namespace {

// So that "Ankle boot", "ankle_boot" and "ankle-boot" are one name.
std::string comparable(std::string name) {
  std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return lower_case(std::move(name));
}

// The labels of that name, or else of one that differs only in how it is written.
std::vector<int64_t> labels_named(const Training& training, const std::string& word) {
  std::vector<int64_t> exact;
  std::vector<int64_t> alike;
  const std::string wanted = comparable(word);
  for (int64_t label = 0; label < std::ssize(training.class_names); ++label) {
    if (training.class_names[label] == word) exact.push_back(label);
    if (comparable(training.class_names[label]) == wanted) alike.push_back(label);
  }
  return exact.empty() ? alike : exact;
}

// A list was split at its commas, and a name such as "tench, Tinca tinca" with it. This takes the first class off it.
std::string take_word(const Training& training, std::span<const std::string>& words) {
  int64_t most_commas = 0;
  for (const std::string& name : training.class_names)
    most_commas = std::max(most_commas, std::ranges::count(name, ','));
  const auto is_name = [&](const std::string& word) { return !labels_named(training, word).empty(); };
  for (int64_t count = std::min(most_commas + 1, std::ssize(words)); count > 1; --count) {
    std::string joined = fmt::format("{}", fmt::join(words.first(count), ", "));
    if (!is_name(joined)) continue;
    if (std::ranges::all_of(words.first(count), is_name))
      throw UsageError("\"{:.100}\" names one class and also several; give numbers", joined);
    words = words.subspan(count);
    return joined;
  }
  return std::exchange(words, words.subspan(1)).front();
}

int64_t find_class(const Training& training, const std::string& word) {
  int64_t label = -1;
  if (std::from_chars(word.data(), word.data() + word.size(), label).ptr != word.data() + word.size()) {
    const std::vector<int64_t> named = labels_named(training, word);
    if (named.size() > 1)
      throw UsageError("classes {} and {} are both called {:.100}; give the number", named[0], named[1], word);
    label = named.empty() ? -1 : named[0];
  }
  if (label >= 0 && (training.classes == 0 || label < training.classes || label == training.null_class)) return label;
  if (training.classes == 0) throw UsageError("the model has no class {}; give its number", word);
  throw UsageError("the model has no class {}; use 0 to {}{}{:.200}", word, training.classes - 1,
                   training.class_names.empty() ? "" : " or ",
                   fmt::format("{}", fmt::join(training.class_names, ", ")));
}

at::Tensor read_noise(const std::filesystem::path& path, const Shape& shape) {
  at::Tensor noise = read_npy(path);
  if (noise.sizes() == at::IntArrayRef(shape)) noise = noise.unsqueeze(0);
  if (noise.dim() == 0 || noise.sizes().slice(1) != at::IntArrayRef(shape)) {
    throw Error("{} has shape {}, but the model needs Nx{}", path.string(), fmt::join(noise.sizes(), "x"),
                fmt::join(shape, "x"));
  }
  if (!noise.is_floating_point()) throw Error("{} holds whole numbers, not noise; save it as float32", path.string());
  return noise;
}

// Holds the images to an array's rows, and lets it set their count if the user has not.
void fit_to_rows(const at::Tensor& array, const std::filesystem::path& path, int64_t first,
                 std::optional<int64_t>& count) {
  constexpr int64_t kRowsPerCheck = 256;
  const int64_t rows = array.size(0);
  count = count.value_or(std::max<int64_t>(rows - first, 1));
  if (first + *count > rows) {
    throw UsageError("{} has {} rows, too few for images {} to {}; lower `count` or `first`", path.string(), rows,
                     first, first + *count - 1);
  }
  for (const at::Tensor& part : array.narrow(0, first, *count).split(kRowsPerCheck)) {
    if (!all_finite(part)) throw Error("{} holds values that are not finite; check how it was made", path.string());
  }
}

}  // namespace

std::vector<int64_t> choose_classes(const Training& training, const std::vector<std::string>& words) {
  std::vector<int64_t> classes;
  if (!words.empty() && words != std::vector<std::string>{"all"}) {
    for (std::span left = words; !left.empty();) classes.push_back(find_class(training, take_word(training, left)));
    return classes;
  }
  for (int64_t label = 0; label < training.classes; ++label) {
    if (label != training.null_class) classes.push_back(label);
  }
  if (classes.empty() && (training.null_class || !words.empty())) {
    throw UsageError("the model does not say how many classes it has; give `classes` N, or list some with `class`");
  }
  return classes;
}

Images choose_images(const Training& training, const ImageOptions& options) {
  Images images{.seed = options.seed,
                .first = options.first,
                .classes = choose_classes(training, options.classes),
                .guidance = options.guidance.value_or(1)};
  check_images(training, images, {});

  std::optional<int64_t> count = options.count;
  if (!options.noise.empty()) {
    const at::Tensor noise = read_noise(options.noise, training.shape);
    fit_to_rows(noise, options.noise, options.first, count);
    images.noise = rows_of(noise);
  }
  for (const std::filesystem::path& path : options.conditions) {
    const at::Tensor& condition = images.conditions.emplace_back(read_npy(path));
    if (condition.dim() == 0)
      throw Error("{} is a bare number; save a row per image, or one row for all", path.string());
    if (condition.size(0) != 1) fit_to_rows(condition, path, options.first, count);
  }
  images.count = count.value_or(images.count);
  // An index beyond 32 bits would repeat an earlier image's noise.
  if (images.count < 1 || images.count > kMaxCount || images.first < 0 ||
      images.first + images.count > (int64_t{1} << 32U)) {
    throw UsageError("`count` must be 1 to {}, and `first` plus `count` at most 2^32", kMaxCount);
  }
  return images;
}

}  // namespace ddim
