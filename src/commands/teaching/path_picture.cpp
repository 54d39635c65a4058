#include "commands/teaching/path_picture.h"

#include <ATen/ops/stack.h>

#include "base/text.h"
#include "io/file.h"
#include "io/gif.h"
#include "io/picture.h"
#include "io/png.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kMaxImages = 16;
constexpr int64_t kMaxSteps = 100;
constexpr int64_t kMaxPixels = 1 << 23;

}  // namespace

void check_path_picture(const OutputOptions& picture, const fs::path& samples) {
  const std::string extension = lower_extension(picture.path);
  if (extension != ".png" && extension != ".gif") throw UsageError("`path_picture` must be NAME.png or NAME.gif");
  if (real_path(picture.path) == real_path(samples))
    throw UsageError("`path_picture` and `out` are one file; rename one");
  check_picture_path(picture);
}

PathRecorder recorder_for_picture(const Job& job, const Plan& plan, const Notify& notify) {
  const Sampler& sampler = *job.sampler;
  sampler.require_pictures();
  if (plan.empty()) throw UsageError("these timesteps are already clean, so there is no path to trace");
  const int64_t cells = std::max<int64_t>(kMaxPixels / (sampler.output_shape()[1] * sampler.output_shape()[2]), 2);
  const int64_t shown = std::min({std::ssize(plan), kMaxSteps, cells});
  const int64_t count = std::min({job.images.count, kMaxImages, cells / shown});
  check_grid_size(2 * count * (shown + 1), sampler.output_shape());
  if (count < job.images.count || shown < std::ssize(plan)) {
    notify(fmt::format("the trace shows {} of {}, at {} of {}", count, counted(job.images.count, "image"), shown,
                       counted(std::ssize(plan), "step")));
  }
  std::vector<size_t> steps(shown);
  for (int64_t i = 1; i < shown; ++i) steps[i] = i * (plan.size() - 1) / (shown - 1);
  return {sampler, job.images.first, count, steps};
}

namespace {

std::string encode_path(const fs::path& path, const PathRecorder& paths, const Order& order) {
  const at::Tensor states = pixels_of_path(paths.states(), *order.job.sampler);
  const at::Tensor estimates = pixels_of_path(paths.estimates(), *order.job.sampler);
  std::vector<std::string> times;
  for (const size_t step : paths.steps()) times.push_back(std::to_string(order.solver.plan[step].timestep));
  times.emplace_back("end");
  Json record = order.record;
  record["count"] = states.size(1);

  if (lower_extension(path) == ".gif") {
    std::vector<at::Tensor> frames;
    frames.reserve(times.size());
    for (int64_t i = 0; i < std::ssize(times); ++i) {
      const std::string time = i + 1 < std::ssize(times) ? "t " + times[i] : times[i];
      frames.push_back(make_labelled_grid({{{"x", time}, states[i]}, {{"x0 estimate"}, estimates[i]}}));
    }
    return encode_gif(at::stack(frames), dump_json(record));
  }
  std::vector<LabelledRow> rows;
  for (int64_t i = 0; i < states.size(1); ++i) {
    rows.push_back({{fmt::format("Image {}", order.job.images.first + i), "x"}, states.select(1, i)});
    rows.push_back({{"x0 estimate"}, estimates.select(1, i)});
  }
  return encode_png(make_labelled_grid(rows, times), dump_json(record));
}

}  // namespace

SidePicture path_picture(const OutputOptions& output, const PathRecorder& paths, const Order& order) {
  return {output,
          labelled_grid_bytes(2 * paths.states().size(1), paths.states().size(0), order.job.sampler->output_shape()),
          [&, path = output.path] { return encode_path(path, paths, order); }};
}

}  // namespace ddim
