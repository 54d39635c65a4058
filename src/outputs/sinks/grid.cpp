#include <ATen/ops/empty.h>

#include "io/file.h"
#include "io/gif.h"
#include "io/picture.h"
#include "io/png.h"
#include "outputs/sinks/sink.h"

namespace ddim {
namespace {

class Grid final : public Sink {
 public:
  Grid(OutputOptions output, const Contents& contents, const Ownership& owner)
      : output_(std::move(output)), contents_(contents), owner_(owner) {
    const Shape& shape = contents.sample_shape;
    check_grid_size(contents.images.count, shape);
    check_picture_path(output_, grid_bytes(contents.images.count, shape));
    pixels_ = at::empty({contents.images.count, shape[1], shape[2], shape[0]}, at::kByte);
  }

  std::vector<int64_t> missing() const override { return contents_.images.indices(); }

  void write(std::span<const int64_t> indices, const at::Tensor& samples) override {
    pixels_.narrow(0, indices[0] - contents_.images.first, samples.size(0)).copy_(to_pixels(samples, contents_.range));
  }

  std::vector<std::filesystem::path> finish() override {
    const std::string record = dump_json(contents_.record);
    const std::string bytes = lower_extension(output_.path) == ".gif"
                                  ? encode_gif(pixels_, record)
                                  : encode_png(make_grid(pixels_, columns()), record);
    owner_.publish(output_, bytes, is_own_picture);
    return {output_.path};
  }

 private:
  // A strip or a column per class while that can be viewed, and otherwise a square.
  int64_t columns() const {
    constexpr int64_t kMaxClassColumns = 20;
    constexpr int64_t kMaxStripColumns = 100;
    const int64_t count = contents_.images.count;
    const int64_t classes = std::ssize(contents_.images.classes);
    const int64_t side = square_side(count);
    if (contents_.strip && count <= kMaxStripColumns) return count;
    return classes > 1 && classes <= kMaxClassColumns ? std::min(count, (side + classes - 1) / classes * classes)
                                                      : side;
  }

  OutputOptions output_;
  Contents contents_;
  const Ownership& owner_;
  at::Tensor pixels_;
};

}  // namespace

std::unique_ptr<Sink> open_grid(const OutputOptions& output, const Contents& contents, const Ownership& owner) {
  return std::make_unique<Grid>(output, contents, owner);
}

}  // namespace ddim
