#include "sampling/checks.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/finite.h"
#include "ddim/base/error.h"

namespace ddim {
namespace {

// Those of the request. Undefined for rows that a function makes, which are checked as they are used.
at::Tensor rows_in_use(const Rows& rows, int64_t count, bool one_may_serve_all, std::string_view name) {
  const at::Tensor& array = rows.array();
  if (!array.defined()) return {};
  if (array.dim() == 0) throw Error("{} is a bare number; give a row per image, or one row for all", name);
  if (!array.is_cpu() || array.is_complex()) throw Error("{} must hold real numbers in the CPU's memory", name);
  if (one_may_serve_all && array.size(0) == 1) return array;
  if (array.size(0) == 0 || rows.skipped() + count > array.size(0)) {
    throw UsageError("{} has {} rows, too few for {} from row {} on; lower `count` or `first`", name, array.size(0),
                     count, rows.skipped());
  }
  return array.narrow(0, rows.skipped(), count);
}

template <class IsSound>
void require_sound(const at::Tensor& rows, std::string_view name, IsSound is_sound) {
  constexpr int64_t kRowsAtOnce = 256;
  if (!rows.defined() || !rows.is_floating_point()) return;
  if (!(rows.size(0) <= kRowsAtOnce ? is_sound(rows) : std::ranges::all_of(rows.split(kRowsAtOnce), is_sound)))
    throw Error("{} holds values that are not finite; check how it was made", name);
}

void check_samples(const Rows& rows, const SampleSpace& space, int64_t count, bool one_may_serve_all,
                   std::string_view name) {
  const at::Tensor& array = rows.array();
  if (!array.defined()) return;
  if (array.dim() == 0 || array.sizes().slice(1) != at::IntArrayRef(space.shape)) {
    throw Error("{} has shape {}, but the model needs Nx{}", name, fmt::join(array.sizes(), "x"),
                fmt::join(space.shape, "x"));
  }
  if (!array.is_floating_point()) throw Error("{} holds whole numbers; give it as float32", name);
  require_sound(rows_in_use(rows, count, one_may_serve_all, name), name, all_finite);
}

void check_classes(const Convention& convention, std::span<const int64_t> labels) {
  for (const int64_t label : labels) {
    if (!convention.has_label(label)) throw UsageError("the model has no class {}", label);
  }
}

void check_conditioning(const Convention& convention, const Conditioning& conditioning, int64_t count,
                        std::string_view prefix) {
  for (size_t i = 0; i < conditioning.conditions.size(); ++i)
    check_condition(conditioning.conditions[i], count, fmt::format("{}condition {}", prefix, i + 1));
  const at::Tensor given = rows_in_use(conditioning.labels, count, true, "the list of labels");
  if (!given.defined()) return;
  if (given.dim() != 1 || !at::isIntegralType(given.scalar_type(), /*includeBool=*/false))
    throw UsageError("{}labels must be one whole number for each image, or one for all", prefix);
  const at::Tensor labels = given.to(at::kLong).contiguous();
  check_classes(convention, {labels.const_data_ptr<int64_t>(), static_cast<size_t>(labels.numel())});
}

void check_guidance(const Convention& convention, const Images& images, double guidance) {
  if (!std::isfinite(guidance)) throw UsageError("`guidance` must be a number; 1 turns it off");
  const bool has_label = images.labels || !images.classes.empty();
  if (guidance == 1 || images.negative.labels || !images.negative.conditions.empty()) return;
  if (convention.null_class && has_label) return;
  if (!has_label && !images.conditions.empty())
    throw UsageError("`guidance` needs something to move away from; give `negative_conditions`");
  throw UsageError("`guidance` needs a model trained with a \"no class\" label; name it with `null_class`");
}

void check_negative(const Images& images) {
  const Conditioning& negative = images.negative;
  if (negative.labels && !images.labels && images.classes.empty())
    throw UsageError("negative labels need a model that takes a label");
  if (!negative.conditions.empty() && kinds_of({{}, negative.conditions}) != kinds_of({{}, images.conditions}))
    throw UsageError(
        "give one of `negative_conditions` for each of `conditions`, with rows of the same shape and type");
}

void check_edit(const Training& training, const Images& images) {
  const Edit& edit = images.edit;
  check_samples(edit.originals, training, images.count, true, "the array of originals");
  check_classes(training, edit.source_classes);
  check_guidance(training, images, edit.source_guidance);
  if (!edit.originals && (edit.mask.defined() || !edit.inversion.empty() || edit.alpha_bar != 1))
    throw UsageError("an edit needs originals");
  if (!edit.inversion.empty() && edit.source_classes.empty() == (images.labels || !images.classes.empty()))
    throw UsageError("an inversion needs source classes if the model takes a label, and none if it does not");
}

}  // namespace

void check_noise(const Rows& noise, const SampleSpace& space, int64_t count, std::string_view name) {
  check_samples(noise, space, count, false, name);
}

void check_condition(const Rows& condition, int64_t count, std::string_view name) {
  if (!condition) throw UsageError("{} is an undefined tensor", name);
  // A mask for attention has infinities.
  require_sound(rows_in_use(condition, count, true, name), name,
                [](const at::Tensor& part) { return all_finite(part) || !part.isnan().any().item<bool>(); });
}

void check_range(int64_t first, int64_t count) {
  // An index beyond 32 bits would repeat an earlier image's noise.
  if (count < 0 || count > kMaxCount || first < 0 || first + count > (int64_t{1} << 32U))
    throw UsageError("`count` must be 1 to {}, and `first` plus `count` at most 2^32", kMaxCount);
}

void check_images(const Training& training, const Images& images) {
  check_range(images.first, images.count);
  check_noise(images.noise, training, images.count, option_name("noise"));
  check_classes(training, images.classes);
  check_conditioning(training, {images.labels, images.conditions}, images.count, "");
  check_conditioning(training, images.negative, images.count, "negative ");
  check_negative(images);
  check_guidance(training, images, images.guidance);
  check_edit(training, images);
}

std::string kinds_of(const Conditioning& conditioning) {
  std::string kinds = conditioning.labels ? "label" : "";
  for (const Rows& condition : conditioning.conditions) {
    const at::Tensor rows = condition.array().defined() ? condition.array() : condition(std::array<int64_t, 1>{});
    const char* type = rows.is_floating_point() ? "float" : rows.scalar_type() == at::kBool ? "bool" : "int";
    kinds += fmt::format(" {}[{}]", type, fmt::join(rows.sizes().slice(1), "x"));
  }
  return kinds;
}

}  // namespace ddim
