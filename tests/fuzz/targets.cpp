// Feeds the parser that DDIM_FUZZ_TARGET names. It must accept the bytes, or refuse them with an error of ddim's own.

#include <ATen/ops/ones.h>
#include <unistd.h>
#include <zip.h>

#include <map>

#include "cli/defaults.h"
#include "cli/sample_flags.h"
#include "commands/quality/statistics.h"
#include "ddim/ddim.h"
#include "io/decode_picture.h"
#include "io/file.h"
#include "io/output_file.h"
#include "io/picture_set.h"
#include "io/tensor_files.h"
#include "io/words.h"
#include "models/overrides.h"
#include "models/training_json.h"
#include "outputs/record.h"

namespace ddim {
namespace {

std::filesystem::path saved(std::string_view bytes, std::string_view extension) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("fuzz-{}{}", getpid(), extension);
  write_file(path, bytes);
  return path;
}

void attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error&) {            // NOLINT(bugprone-empty-catch): a clear refusal passes.
  } catch (const CLI::ParseError&) {  // NOLINT(bugprone-empty-catch)
  }
}

void arrays(std::string_view bytes) {
  const auto path = saved(bytes, bytes.starts_with("PK") ? ".npz" : bytes.starts_with("\x93") ? ".npy" : ".idx");
  attempt([&] {
    if (holds_statistics(path)) read_statistics(path);
  });
  attempt([&] { hash_text(bytes_of(read_npy(path).contiguous())); });
  const PictureSet pictures = open_pictures(path, std::nullopt, ignore);
  hash_text(bytes_of(pictures.next(std::min<int64_t>(pictures.count, 4))));
}

void safetensors(std::string_view bytes) {
  for (const auto& entry : read_safetensors(saved(bytes, ".safetensors"))) hash_text(bytes_of(entry.second));
}

void read_all(const std::filesystem::path& path) {
  for (const auto& entry : read_state_dict(path)) hash_text(bytes_of(entry.second.contiguous()));
}

void archives(std::string_view bytes) { read_all(saved(bytes, ".bin")); }

// Within an archive of its own, since a changed byte of one fails its checksum before the pickle is read.
void pickles(std::string_view bytes) {
  const std::filesystem::path path = saved("", ".bin");
  zip_t* archive = zip_open(path.c_str(), ZIP_TRUNCATE, nullptr);
  const std::string values(96, '\1');
  for (const auto& [name, data] : {std::pair{"a/data.pkl", bytes}, {"a/data/0", values}, {"a/data/1", values}}) {
    const zip_int64_t index = zip_file_add(archive, name, zip_source_buffer(archive, data.data(), data.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  zip_close(archive);
  read_all(path);
}

void training(std::string_view bytes) {
  const Training settled = settle_training(training_from_json(parse_json(bytes, "ddim.json")), {}, "model", ignore);
  if (to_json(training_from_json(to_json(settled))) != to_json(settled))
    throw std::logic_error("it changed when saved");
  make_solver(settled, {.steps = std::min(settled.train_steps, 4), .spacing = Spacing::kLogSnr});
  choose_images(settled);
}

void records(std::string_view bytes) {
  const auto path = saved(bytes, ".png");
  attempt([&] { decode_picture(path); });
  attempt([&] {
    const Json usual{{"format", 1}, {"settings", {{"steps", 2}, {"timesteps", {5, 1}}, {"model", {{"hash", "0"}}}}}};
    require_same_settings(read_record(path), usual, path);
  });
  CLI::App command;
  cli::SampleFlags flags(command);
  cli::apply_record(command, path, flags.options);
}

void plans(std::string_view bytes) {
  static const Sampler sampler(load_model("mnist"), {}, {.kind = EngineKind::kLibTorch, .threads = 1});
  const Solver solver = load_plan(saved(bytes, ".json"), sampler);
  run_plan(solver.plan, at::ones({1}), {.denoise = [](const at::Tensor& x, const Step&) { return Estimate{x}; }});
}

// The flags are parsed and planned, but no file that they name is opened.
void jobs(std::string_view bytes) {
  attempt([&] {
    CLI::App command;
    cli::SampleFlags flags(command);
    flags.parse(split_words(plain_text(bytes)));
    make_solver(Training({.train_steps = 100}), flags.options.solver);
  });
  CLI::App command;
  const cli::SampleFlags flags(command);
  cli::apply_config(command, saved(bytes, ".toml"));
}

}  // namespace
}  // namespace ddim

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"arrays", ddim::arrays},     {"safetensors", ddim::safetensors},
          {"training", ddim::training}, {"records", ddim::records},
          {"plans", ddim::plans},       {"jobs", ddim::jobs},
          {"archives", ddim::archives}, {"pickles", ddim::pickles}}
          .at(std::getenv("DDIM_FUZZ_TARGET"));
  ddim::attempt([&] { target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
