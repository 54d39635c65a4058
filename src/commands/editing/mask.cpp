#include "commands/editing/mask.h"

#include "io/decode_picture.h"
#include "io/fit_picture.h"

namespace ddim {
namespace {

constexpr int kMiddleGrey = 127;
// Beyond what compression and scaling do to a level.
constexpr int kLevelsApart = 32;

bool nearly_all(const at::Tensor& truths) {
  return truths.numel() > 0 && truths.to(at::kFloat).mean().item<double>() > 0.98;
}

// Of rows of colours.
at::Tensor are_alike(const at::Tensor& colours, const at::Tensor& others) {
  return colours.to(at::kShort).sub(others).abs().amax(-1).lt(kLevelsApart);
}

bool shows_an_original(const at::Tensor& pixels, const Shape& shape, const Originals& originals) {
  constexpr int64_t kMostTried = 1000;
  const at::Tensor small = with_size(pixels.unsqueeze(0), shape[1], shape[2])[0];
  const at::Tensor kept = small.select(-1, -1).eq(255).flatten().nonzero().flatten();
  const auto kept_of = [&](const at::Tensor& picture) {
    return with_channels(picture, 1).flatten(0, 1).index_select(0, kept);
  };
  const at::Tensor own = kept_of(without_alpha(small));
  for (int64_t i = 0; i < std::min(originals.count(), kMostTried); ++i) {
    const at::Tensor original = originals.pixels_of(i);
    if (original.defined() && nearly_all(are_alike(own, kept_of(original)))) return true;
  }
  return false;
}

// Painting on a clear layer and erasing from a picture mark opposite parts, and only what is left can tell them apart.
bool marks_what_is_covered(const at::Tensor& pixels, const at::Tensor& covered, const Shape& shape,
                           const Originals& originals) {
  const at::Tensor colours = without_alpha(pixels).flatten(0, 1).index_select(0, covered.flatten().nonzero().flatten());
  const at::Tensor usual = std::get<0>(colours.median(0));
  const bool is_paint = nearly_all(are_alike(colours, usual));
  const bool is_picture = shows_an_original(pixels, shape, originals);
  if (is_picture && !is_paint) return false;
  // A sheet of another colour than white may have had a hole cut in it.
  if (is_paint && !is_picture && (usual.min().item<int>() > kMiddleGrey || 2 * colours.size(0) <= covered.numel()))
    return true;
  throw Error(
      "it is partly clear, and either part may be the one to repaint; save it without transparency, in white where the "
      "picture should change and black elsewhere");
}

}  // namespace

at::Tensor read_mask(const std::filesystem::path& path, const Shape& sample_shape, const Originals& originals,
                     const Notify& notify) {
  if (sample_shape.size() != 3) throw UsageError("samples of this model have no height and width; drop `mask`");
  const at::Tensor pixels = decode_picture(path);
  at::Tensor marks = without_alpha(pixels);
  if (is_partly_transparent(pixels)) {
    const at::Tensor alpha = pixels.select(-1, -1);
    // A brush need not be opaque.
    const at::Tensor covered = alpha.gt(alpha.max().item<int>() / 2);
    if (!covered.any().item<bool>()) throw Error("{} is wholly clear; paint what should change", path.string());
    if (!covered.all().item<bool>()) {
      const bool painted =
          within(path.string(), [&] { return marks_what_is_covered(pixels, covered, sample_shape, originals); });
      notify(fmt::format("repainting the part of {} that was {}", path.string(), painted ? "painted" : "erased"));
      marks = covered.eq(painted).unsqueeze(2).to(at::kByte).mul(255);
    }
  }
  at::Tensor mask =
      fit_to_shape(marks, {1, sample_shape[1], sample_shape[2]},
                   [&](std::string_view change) { notify(fmt::format("{} was {}", path.string(), change)); })
          .squeeze(3)
          .gt(kMiddleGrey);
  if (!mask.any().item<bool>()) throw Error("{} has no white in it; paint white what should change", path.string());
  return mask;
}

}  // namespace ddim
