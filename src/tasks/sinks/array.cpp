#include <mutex>

#include "io/npy.h"
#include "io/output_file.h"
#include "tasks/sinks/sink.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

class Array final : public Sink {
 public:
  Array(const fs::path& path, const Contents& contents) : path_(path), contents_(contents) {
    Shape shape = contents.sample_shape;
    shape.insert(shape.begin(), contents.images.count);
    header_ = npy_header(shape);
  }

  ~Array() override {
    if (file_) file_->discard();
  }

  std::vector<int64_t> missing() const override { return contents_.images.indices(); }

  void write(std::span<const int64_t> indices, const at::Tensor& samples) override {
    std::call_once(opened_, [&] {
      file_.emplace(path_, path_.string() + ".part").resize(0);
      file_->write(header_, 0);
    });
    const at::Tensor dense = samples.contiguous();
    const auto row_bytes = static_cast<int64_t>(dense[0].nbytes());
    file_->write({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()},
                 std::ssize(header_) + (indices[0] - contents_.images.first) * row_bytes);
  }

  std::vector<fs::path> finish() override {
    write_file(path_.string() + ".json", dump_json(contents_.record, 2) + "\n");
    file_->commit();
    return {path_};
  }

 private:
  fs::path path_;
  Contents contents_;
  // Opened with the first samples, so that a model that fails at once leaves no folder behind.
  std::once_flag opened_;
  std::optional<PartialFile> file_;
  std::string header_;
};

}  // namespace

std::unique_ptr<Sink> open_array(const OutputOptions& output, const Contents& contents) {
  if (!output.overwrite && fs::exists(output.path)) {
    throw Error("{} exists; choose another --out or add --overwrite", output.path.string());
  }
  return std::make_unique<Array>(output.path, contents);
}

}  // namespace ddim
