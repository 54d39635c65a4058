#include "ddim/io/save_grid.h"

#include <fmt/ranges.h>

#include "ddim/base/error.h"
#include "io/output_file.h"
#include "io/picture.h"
#include "io/png.h"

namespace ddim {

void save_grid(const std::filesystem::path& path, const at::Tensor& samples, Range range) {
  if (samples.numel() == 0 || samples.dim() == 0 || !is_picture(samples[0].sizes().vec())) {
    throw UsageError("samples of shape {} are not grey or RGB pictures", fmt::join(samples.sizes(), "x"));
  }
  check_grid_size(samples.size(0), samples[0].sizes().vec());
  write_file(path, encode_png(make_grid(to_pixels(samples, range), square_side(samples.size(0)))));
}

}  // namespace ddim
