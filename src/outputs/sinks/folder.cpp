#include <mutex>
#include <regex>

#include "io/file.h"
#include "io/output_file.h"
#include "io/picture.h"
#include "io/png.h"
#include "outputs/record.h"
#include "outputs/sinks/sink.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

class Folder final : public Sink {
 public:
  Folder(const OutputOptions& output, const Contents& contents)
      : folder_(output.path), contents_(contents), present_(contents.images.count) {
    if (fs::exists(folder_)) survey(output.overwrite);
  }

  std::vector<int64_t> missing() const override {
    std::vector<int64_t> indices = contents_.images.indices();
    std::erase_if(indices, [&](int64_t index) { return present_[index - contents_.images.first]; });
    return indices;
  }

  void write(std::span<const int64_t> indices, const at::Tensor& samples) override {
    // All at once, so that a run that is broken off leaves no mixture; and not before the model has shown that it
    // works.
    std::call_once(cleared_, [&] {
      for (const fs::path& path : outdated_) fs::remove(real_path(path));
    });
    const at::Tensor pixels = to_pixels(samples, contents_.range);
    Json record = contents_.record;
    record["count"] = 1;
    for (int64_t i = 0; i < std::ssize(indices); ++i) {
      record["first"] = indices[i];
      write_file(path_of(indices[i]), encode_png(pixels[i], dump_json(record)));
    }
  }

  std::vector<fs::path> finish() override { return {folder_}; }

 private:
  fs::path path_of(int64_t index) const { return folder_ / fmt::format("{}-{:06}.png", contents_.images.seed, index); }

  // Every image of this seed counts, asked for or not: a folder of mixed settings would spoil an experiment.
  void survey(bool overwrite) {
    const std::regex own_name(fmt::format(R"({}-(\d{{6}}|[1-9]\d{{6,9}})\.png)", contents_.images.seed));
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const std::string name = entry.path().filename();
      std::smatch match;
      if (!std::regex_match(name, match, own_name)) continue;
      try {
        inspect(entry.path(), std::stoll(match.str(1)), overwrite);
      } catch (const std::runtime_error&) {
        // Another shard may have just removed it.
        if (fs::exists(entry.path())) throw;
      }
    }
  }

  void inspect(const fs::path& path, int64_t index, bool overwrite) {
    const int64_t place = index - contents_.images.first;
    const bool wanted = place >= 0 && place < contents_.images.count;
    // Nothing is lost in replacing an empty file.
    if (fs::is_regular_file(path) && fs::file_size(path) == 0) return;
    const std::optional<std::string> text = read_png_record(path);
    if (!text && wanted) check_picture_path({path, overwrite, /*named=*/true});
    if (!text) return;
    const auto [first, end] = contents_.whole_run;
    try {
      require_same_settings(parse_json(*text, path.string()), contents_.record, path);
      // A machine that loses power can leave a file cut short.
      if (wanted) present_[place] = is_whole_png(path);
    } catch (const Error&) {
      if (!overwrite) throw;
      if (index < first || index >= end) {
        throw Error(
            "{} has other settings, and `overwrite` would leave it among the new images; raise `count` to take it in, "
            "delete it, or choose another `out`",
            path.string());
      }
      if (wanted) outdated_.push_back(path);
    }
  }

  std::vector<fs::path> outdated_;
  std::once_flag cleared_;
  fs::path folder_;
  Contents contents_;
  std::vector<bool> present_;
};

}  // namespace

std::unique_ptr<Sink> open_folder(const OutputOptions& output, const Contents& contents, Ownership& owner) {
  const Images& images = contents.images;
  owner.add_images(output.path, images.seed, hash_text(dump_json(contents.record["settings"])), images.first,
                   images.first + images.count);
  return std::make_unique<Folder>(output, contents);
}

}  // namespace ddim
