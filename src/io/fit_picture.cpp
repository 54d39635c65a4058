#include "io/fit_picture.h"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

namespace ddim {
namespace {

constexpr double kOpaque = 255;

bool has_alpha(const at::Tensor& pixels) { return pixels.size(-1) % 2 == 0; }

at::Tensor alpha_of(const at::Tensor& pixels) { return pixels.narrow(-1, pixels.size(-1) - 1, 1); }

}  // namespace

at::Tensor with_channels(const at::Tensor& pixels, int64_t channels) {
  Shape shape = pixels.sizes().vec();
  if (std::exchange(shape.back(), channels) <= channels) return pixels.expand(shape);
  // Pillow's weights, in 65,536ths. A float holds the sum exactly.
  const at::Tensor sums = pixels.to(at::kFloat).matmul(at::tensor({19595.0F, 38470.0F, 7471.0F}));
  return sums.add_(32768).div_(65536).to(at::kByte).view(shape);
}

at::Tensor with_size(const at::Tensor& pixels, int64_t height, int64_t width) {
  at::Tensor middle = pixels;
  for (const auto& [axis, own, other] : {std::tuple{1, height, width}, {2, width, height}}) {
    const int64_t kept = std::clamp<int64_t>((pixels.size(3 - axis) * own + other / 2) / other, 1, pixels.size(axis));
    middle = middle.narrow(axis, (pixels.size(axis) - kept) / 2, kept);
  }
  if (middle.size(1) == height && middle.size(2) == width) return middle;
  return at::_upsample_bicubic2d_aa(middle.contiguous().permute({0, 3, 1, 2}), {height, width}, false)
      .permute({0, 2, 3, 1});
}

at::Tensor without_alpha(const at::Tensor& pixels) {
  return has_alpha(pixels) ? pixels.narrow(-1, 0, pixels.size(-1) - 1) : pixels;
}

bool is_partly_transparent(const at::Tensor& pixels) {
  return has_alpha(pixels) && alpha_of(pixels).min().item<double>() < kOpaque;
}

at::Tensor on_background(const at::Tensor& pixels) {
  constexpr int64_t kPixelsAtOnce = 1 << 20;
  constexpr double kDark = 48;
  const std::vector<at::Tensor> bands = pixels.split(std::max<int64_t>(kPixelsAtOnce / pixels.size(1), 1));
  const auto on_black = [](const at::Tensor& band) { return without_alpha(band).mul(alpha_of(band).div(kOpaque)); };
  double light = 0;
  double coverage = 0;
  for (const at::Tensor& band : bands) {
    light += on_black(band).amax(-1).sum(at::kDouble).item<double>();
    coverage += alpha_of(band).sum(at::kDouble).item<double>() / kOpaque;
  }
  const int white = light < kDark * coverage ? 1 : 0;
  std::vector<at::Tensor> laid;
  laid.reserve(bands.size());
  for (const at::Tensor& band : bands) {
    laid.push_back(on_black(band).add_(alpha_of(band).bitwise_not(), white).round_().to(at::kByte));
  }
  return at::cat(laid);
}

at::Tensor fit_to_shape(at::Tensor pixels, const Shape& shape, const Notify& note) {
  const bool transparent = is_partly_transparent(pixels);
  if (transparent) note("laid on a plain background");
  pixels = transparent ? on_background(pixels) : without_alpha(pixels);
  if (pixels.size(0) != shape[1] || pixels.size(1) != shape[2]) {
    const bool crops = pixels.size(0) * shape[2] != pixels.size(1) * shape[1];
    note(fmt::format("{}scaled to {}x{}", crops ? "cropped to the middle and " : "", shape[1], shape[2]));
  }
  pixels = with_size(pixels.unsqueeze(0), shape[1], shape[2]);
  at::Tensor converted = with_channels(pixels, shape[0]);
  if (pixels.size(3) > shape[0] && converted.ne(pixels).any().item<bool>()) note("turned grey");
  return converted;
}

}  // namespace ddim
