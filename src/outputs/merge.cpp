#include "outputs/merge.h"

#include <ATen/ops/cat.h>

#include "io/file.h"
#include "io/npz.h"
#include "outputs/record.h"
#include "outputs/sinks/array_writer.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

struct Part {
  fs::path path;
  Json record;
  int64_t first;
  int64_t end;
};

Part read_part(const fs::path& path, const std::string& extension) {
  if (lower_extension(path) != extension)
    throw UsageError("{} and `out` must both be .npy or both .npz", path.string());
  const Json record = read_record(path);
  if (!matches_its_record(path))
    throw Error("{} has changed since it was written; make that shard again", path.string());
  const auto [first, count] = within(
      path.string(), [&] { return std::pair(field<uint32_t>(record, "first"), field<uint32_t>(record, "count")); });
  return {path, record, first, int64_t{first} + count};
}

std::string images_text(int64_t first, int64_t end) {
  return end - first == 1 ? fmt::format("image {} is", first) : fmt::format("images {} to {} are", first, end - 1);
}

// A shard's record has the whole run's range, so that a missing first or last one is noticed too.
void require_each_image_once(const std::vector<Part>& parts) {
  int64_t next = parts.front().first;
  int64_t end = 0;
  for (const Part& part : parts) {
    if (const auto difference = first_difference(part.record, parts[0].record)) {
      throw Error("{} was made with {} as {} was; merge the parts of one run", part.path.string(), *difference,
                  parts[0].path.string());
    }
    const Json whole = field(part.record, "shard_of", part.record);
    next = std::min<int64_t>(next, field<uint32_t>(whole, "first"));
    end = std::max(end, int64_t{field<uint32_t>(whole, "first")} + field<uint32_t>(whole, "count"));
  }
  const auto require_no_gap = [&](int64_t until) {
    if (until > next) throw Error("{} missing; add the shard that has them", images_text(next, until));
  };
  for (const Part& part : parts) {
    require_no_gap(part.first);
    if (part.first < next)
      throw Error("{} doubled in {}; give each shard once", images_text(part.first, std::min(next, part.end)),
                  part.path.string());
    next = part.end;
  }
  require_no_gap(end);
}

ArrayStream rows_of(const fs::path& path) {
  return lower_extension(path) == ".npz" ? NpzReader(path).stream("arr_0") : stream_npy(path);
}

}  // namespace

Merged merge(const std::vector<fs::path>& files, const OutputOptions& output, const Reporter& reporter) {
  const std::string extension = lower_extension(output.path);
  if (extension != ".npy" && extension != ".npz")
    throw UsageError("`out` must be an .npy or an .npz; shards can share a folder without merging");
  check_output(output);
  std::vector<Part> parts;
  parts.reserve(files.size());
  for (const fs::path& file : files) parts.push_back(read_part(file, extension));
  std::ranges::stable_sort(parts, {}, &Part::first);
  require_each_image_once(parts);

  Json record = parts[0].record;
  record.erase("shard_of");
  for (const Part& part : parts) add_makers(record, part.record, reporter.notify);
  const int64_t count = parts.back().end - parts[0].first;
  record["count"] = count;
  const at::Tensor example = rows_of(parts[0].path).next(1)[0];
  const Ownership owner({output.path}, reporter);
  ArrayWriter writer(output, owner, record, example.sizes().vec(), example.scalar_type());
  const Progress progress = reporter.stage("merging");
  std::vector<at::Tensor> labels;
  for (const Part& part : parts) {
    owner.confirm();
    const ArrayStream rows = rows_of(part.path);
    if (rows.shape[0] != part.end - part.first || at::IntArrayRef(rows.shape).slice(1) != example.sizes()) {
      throw Error("{} does not have the shape that its record says; make that shard again", part.path.string());
    }
    for (int64_t index = part.first; index < part.end; ++index) {
      writer.write(index, rows.next(1).to(example.scalar_type()));
      progress(static_cast<double>(index + 1 - parts[0].first) / static_cast<double>(count));
    }
    if (extension == ".npz" && NpzReader(part.path).has("arr_1")) labels.push_back(NpzReader(part.path).read("arr_1"));
  }
  writer.finish(labels.empty() ? at::Tensor() : at::cat(labels));
  return {parts[0].first, count};
}

}  // namespace ddim
