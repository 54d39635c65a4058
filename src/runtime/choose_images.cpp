#include "ddim/runtime/choose_images.h"

#include <fmt/ranges.h>

#include <charconv>

#include "base/text.h"
#include "ddim/base/error.h"
#include "io/npy.h"
#include "sampling/checks.h"

namespace ddim {
namespace {

// So that "Ankle boot", "ankle_boot" and "ankle-boot" are one name.
std::string comparable(std::string name) {
  std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return lower_case(std::move(name));
}

// The labels of that name, or else of one that differs only in how it is written.
std::vector<int64_t> labels_named(const Convention& convention, const std::string& word) {
  std::vector<int64_t> exact;
  std::vector<int64_t> alike;
  const std::string wanted = comparable(word);
  for (int64_t label = 0; label < std::ssize(convention.class_names); ++label) {
    if (convention.class_names[label] == word) exact.push_back(label);
    if (comparable(convention.class_names[label]) == wanted) alike.push_back(label);
  }
  return exact.empty() ? alike : exact;
}

// A list was split at its commas, and a name such as "tench, Tinca tinca" with it. This takes the first class off it.
std::string take_word(const Convention& convention, std::span<const std::string>& words) {
  int64_t most_commas = 0;
  for (const std::string& name : convention.class_names)
    most_commas = std::max(most_commas, std::ranges::count(name, ','));
  const auto is_name = [&](const std::string& word) { return !labels_named(convention, word).empty(); };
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

int64_t find_class(const Convention& convention, const std::string& word) {
  int64_t label = -1;
  if (std::from_chars(word.data(), word.data() + word.size(), label).ptr != word.data() + word.size()) {
    const std::vector<int64_t> named = labels_named(convention, word);
    if (named.size() > 1)
      throw UsageError("classes {} and {} are both called {:.100}; give the number", named[0], named[1], word);
    label = named.empty() ? -1 : named[0];
  }
  if (convention.has_label(label)) return label;
  if (convention.classes == 0) throw UsageError("the model has no class {}; give its number", word);
  throw UsageError("the model has no class {}; use 0 to {}{}{:.200}", word, convention.classes - 1,
                   convention.class_names.empty() ? "" : " or ",
                   fmt::format("{}", fmt::join(convention.class_names, ", ")));
}

}  // namespace

std::vector<int64_t> choose_classes(const Convention& convention, const std::vector<std::string>& words) {
  std::vector<int64_t> classes;
  if (!words.empty() && words != std::vector<std::string>{"all"}) {
    for (std::span left = words; !left.empty();) classes.push_back(find_class(convention, take_word(convention, left)));
    return classes;
  }
  for (int64_t label = 0; label < convention.classes; ++label) {
    if (label != convention.null_class) classes.push_back(label);
  }
  if (classes.empty() && (convention.null_class || !words.empty())) {
    throw UsageError("the model does not say how many classes it has; give `classes` N, or list some with `class`");
  }
  return classes;
}

Images choose_images(const Training& training, const ImageOptions& options) {
  check_range(options.first, options.count.value_or(1));
  Images images{.seed = options.seed,
                .first = options.first,
                .classes = choose_classes(training, options.classes),
                .guidance = options.guidance.value_or(1)};
  if (!options.negative_conditions.empty() && !options.guidance)
    throw UsageError("`negative_conditions` needs `guidance`, which says how far to move away from it");

  // The first array that has a row for each image sets their count, if the user has not.
  std::optional<int64_t> count = options.count;
  const auto count_rows = [&](const at::Tensor& array) {
    if (!count && array.dim() > 0) count = std::max<int64_t>(array.size(0) - options.first, 1);
  };
  if (!options.noise.empty()) {
    at::Tensor noise = read_npy(options.noise);
    if (noise.sizes() == at::IntArrayRef(training.shape)) noise = noise.unsqueeze(0);
    count_rows(noise);
    images.noise = Rows(noise).after(options.first);
    check_noise(images.noise, training, count.value_or(1), options.noise.string());
  }
  const auto read_conditions = [&](const std::vector<std::filesystem::path>& paths) {
    std::vector<Rows> conditions;
    for (const std::filesystem::path& path : paths) {
      const at::Tensor array = read_npy(path);
      if (array.dim() > 0 && array.size(0) != 1) count_rows(array);
      check_condition(conditions.emplace_back(Rows(array).after(options.first)), count.value_or(1), path.string());
    }
    return conditions;
  };
  images.conditions = read_conditions(options.conditions);
  images.negative.conditions = read_conditions(options.negative_conditions);
  images.count = count.value_or(images.count);
  if (images.count == 0) throw UsageError("`count` must be 1 or more");
  check_images(training, images);
  return images;
}

}  // namespace ddim
