#include "io/picture.h"
#include "outputs/sinks/array_writer.h"

namespace ddim {
namespace {

Shape as_pixels(const Shape& shape) { return {shape[1], shape[2], shape[0]}; }

class Array final : public Sink {
 public:
  Array(const OutputOptions& output, const Contents& contents, const Ownership& owner, bool pixels)
      : path_(output.path),
        contents_(contents),
        pixels_(pixels),
        writer_(output, owner, contents.record, pixels ? as_pixels(contents.sample_shape) : contents.sample_shape,
                pixels ? at::kByte : at::kFloat) {}

  std::vector<int64_t> missing() const override { return writer_.missing(); }

  void write(std::span<const int64_t> indices, const at::Tensor& samples) override {
    const at::Tensor rows = pixels_ ? to_pixels(samples, contents_.range) : samples;
    for (int64_t i = 0; i < std::ssize(indices); ++i) writer_.write(indices[i], rows[i]);
  }

  std::vector<std::filesystem::path> finish() override {
    const Images& images = contents_.images;
    writer_.finish(labels_of(images.classes, images.indices()));
    return {path_};
  }

 private:
  std::filesystem::path path_;
  Contents contents_;
  bool pixels_;
  ArrayWriter writer_;
};

}  // namespace

std::unique_ptr<Sink> open_array(const OutputOptions& output, const Contents& contents, const Ownership& owner,
                                 bool pixels) {
  return std::make_unique<Array>(output, contents, owner, pixels);
}

}  // namespace ddim
