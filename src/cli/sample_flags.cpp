#include "cli/sample_flags.h"

#include "cli/defaults.h"
#include "cli/flags.h"

namespace ddim::cli {
namespace {

Shard parse_shard(const std::string& text) {
  if (text == "auto") return shard_from_environment();
  const std::vector<std::string> words = split_list(text, "/");
  if (words.size() != 2) throw UsageError("--shard cannot be \"{}\"; use I/N or auto", text);
  const auto count = parse_value<int64_t>("the N of --shard", words[1], 1, kMaxCount);
  return {parse_value<int64_t>("the I of --shard", words[0], 0, count - 1), count};
}

}  // namespace

SampleFlags::SampleFlags(CLI::App& command) : command_(command) {
  add_solver_flags(command, options.solver);
  const Flags sampling(command, "Sampling");
  sampling
      .text("--plan", "PLAN", "A file from `ddim tune`, or a bundled plan such as mnist-6",
            [this](const std::string& source) { options.plan = source; })
      ->excludes("--sampler", "--steps", "--eta", "--spacing", "--timesteps", "--clip", "--variance",
                 "--final-alpha-bar");
  sampling.path("--from", from_, "IMAGE.png", "Take the settings that are not given from a picture that ddim wrote");
  sampling.path("--config", config_, "FILE", "Take them from lines such as steps = 50");
  add_image_flags(command, options.job.images);
  Flags(command, "Images")
      .text("--shard", "I/N", "Make share I of N, from 0; auto asks Slurm, MPI or torchrun",
            [this](const std::string& text) {
              options.shard = parse_shard(text);
              if (text == "auto") options.job.engine.local_rank = local_rank_from_environment();
            });
  add_output_flags(command, options.output, console, fmt::format("{}; - is a PNG on standard output", kImageForms));
  Flags(command, "Output")
      .path("--trace", options.path_picture, "FILE", "Show each step's x and x0 estimate, in NAME.png or NAME.gif");
  add_decoder_flag(command, options.job);
  add_model_flags(command, options.job);
  add_engine_flags(command, options.job.engine);
  Flags(command, "Engine")
      .toggle("--profile", options.job.engine.profile, "Print the time spent in each kind of layer");
}

void SampleFlags::parse(std::vector<std::string> words) {
  for (const char* optional : {"ddim", "sample"}) {
    if (!words.empty() && words[0] == optional) words.erase(words.begin());
  }
  std::ranges::reverse(words);
  command_.set_help_flag();
  command_.parse(words);
}

void SampleFlags::complete() {
  if (!config_.empty()) apply_config(command_, config_);
  if (!from_.empty()) apply_record(command_, from_, options);
  if (from_.empty() && !options.job.images.noise.empty()) apply_inversion(command_, options);
}

}  // namespace ddim::cli
