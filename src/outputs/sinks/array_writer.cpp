#include "outputs/sinks/array_writer.h"

#include "base/shapes.h"
#include "io/file.h"
#include "io/npz.h"
#include "outputs/record.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kChecksumBytes = 16;

void require_same_images(const Json& found, const Json& wanted, const fs::path& file) {
  require_same_settings(found, wanted, file);
  for (const char* key : {"first", "count"}) {
    if (field(found, key, Json()) == wanted[key]) continue;
    throw Error("{} was made with {} {}, not {}; choose another `out` or add `overwrite`", file.string(),
                option_name(key), dump_json(field(found, key, Json())), dump_json(wanted[key]));
  }
}

}  // namespace

ArrayWriter::ArrayWriter(OutputOptions output, const Ownership& owner, Json record, const Shape& row_shape,
                         at::ScalarType type)
    : output_(std::move(output)),
      owner_(owner),
      record_(std::move(record)),
      first_(field<int64_t>(record_, "first")),
      row_bytes_(c10::multiply_integers(row_shape) * static_cast<int64_t>(at::elementSize(type))),
      work_(partial_beside(output_.path)),
      present_(field<int64_t>(record_, "count")) {
  header_ = npy_header(with_front(std::ssize(present_), row_shape), type);
  check_output(output_);
  finished_ = !output_.overwrite && is_finished_already();
  if (finished_) {
    present_.flip();
  } else if (fs::exists(work_ / "record.json")) {
    take_up_earlier_rows();
  }
}

bool ArrayWriter::is_finished_already() const {
  if (!fs::exists(output_.path)) return false;
  if (!matches_its_record(output_.path)) refuse_existing(output_);
  require_same_images(read_record(output_.path), record_, output_.path);
  return true;
}

bool ArrayWriter::has_work_of_other_settings() const {
  try {
    if (fs::exists(work_ / "record.json")) require_same_images(read_json(work_ / "record.json"), record_, work_);
    return false;
  } catch (const Error&) {
    return true;
  }
}

void ArrayWriter::take_up_earlier_rows() {
  if (output_.overwrite && has_work_of_other_settings()) {
    // The record goes first, so that being killed here leaves no rows that could pass for those of other settings.
    fs::remove(work_ / "record.json");
    fs::remove_all(work_);
    return;
  }
  const Json earlier = read_json(work_ / "record.json");
  require_same_images(earlier, record_, "the unfinished " + output_.path.string());
  add_makers(record_, earlier, owner_.notify());
  std::call_once(opened_, [&] { open(); });
  for (int64_t row = 0; row < std::ssize(present_); ++row) {
    const std::string checksum = checksums_->read(row * kChecksumBytes, kChecksumBytes);
    present_[row] =
        !checksum.empty() && checksum[0] != '\0' && checksum == hash_text(rows_->read(offset_of(row), row_bytes_));
  }
}

void ArrayWriter::open() {
  checksums_ = std::make_unique<PartialFile>(output_.path, work_ / "checksums");
  // Rows without a record are of unknown settings.
  if (!fs::exists(work_ / "record.json")) checksums_->resize(0);
  write_file(work_ / "record.json", dump_json(record_));
  rows_ = std::make_unique<PartialFile>(output_.path, work_ / "rows.npy");
  rows_->resize(offset_of(std::ssize(present_)));
  rows_->write(header_, 0);
}

std::vector<int64_t> ArrayWriter::missing() const {
  std::vector<int64_t> indices;
  for (int64_t row = 0; row < std::ssize(present_); ++row) {
    if (!present_[row]) indices.push_back(first_ + row);
  }
  return indices;
}

void ArrayWriter::write(int64_t index, const at::Tensor& row) {
  if (present_[index - first_]) return;
  std::call_once(opened_, [&] { open(); });
  const at::Tensor dense = row.contiguous();
  rows_->write(bytes_of(dense), offset_of(index - first_));
  checksums_->write(hash_text(bytes_of(dense)), (index - first_) * kChecksumBytes);
}

void ArrayWriter::finish(const at::Tensor& labels) {
  if (!finished_) {
    fs::path whole = work_ / "rows.npy";
    if (lower_extension(output_.path) == ".npz") {
      NpzEntries entries{{"arr_0", whole}};
      if (labels.defined()) entries.emplace_back("arr_1", labels);
      whole = work_ / "rows.npz";
      write_npz(whole, entries);
      rows_ = std::make_unique<PartialFile>(output_.path, whole);
    }
    record_["hash"] = hash_files({&whole, 1});
    owner_.confirm();
    // The user may have put a file here meanwhile, and the rows can wait.
    check_output(output_);
    refuse_existing(output_);
    // An array never lies beside another's record, or without one. A record alone counts for nothing.
    fs::remove(real_path(output_.path));
    write_file(record_beside(output_.path), dump_json(record_, 2) + "\n");
    rows_->commit();
  }
  // NFS keeps a removed file, and so its folder, for as long as it is open.
  rows_.reset();
  checksums_.reset();
  if (!finished_ || !has_work_of_other_settings()) fs::remove_all(work_);
}

}  // namespace ddim
