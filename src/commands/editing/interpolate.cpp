#include "commands/editing/interpolate.h"

#include "commands/editing/inversion.h"
#include "commands/editing/originals.h"
#include "commands/production.h"
#include "sampling/noise.h"
#include "sampling/slerp.h"

namespace ddim {
namespace fs = std::filesystem;
namespace {

// One for every frame: "no class" if a picture is involved, and otherwise the one that `sample` gives the first end.
std::vector<std::string> common_class(const InterpolateOptions& options, const Training& training, bool has_pictures) {
  const std::vector<std::string>& given = options.common.job.images.classes;
  const std::vector<int64_t> classes = choose_classes(training, given);
  if (!given.empty() && classes.size() > 1) throw UsageError("every frame has the same class; give `class` just one");
  if (has_pictures || !given.empty() || classes.empty()) return classes_of_pictures(training, given);
  return {std::to_string(classes[std::get<SeedImage>(options.ends[0]).index % classes.size()])};
}

}  // namespace

Interpolation interpolate(const InterpolateOptions& options, const Reporter& reporter) {
  InvertOptions common = options.common;
  for (const auto& end : options.ends) {
    if (const auto* path = std::get_if<fs::path>(&end)) common.inputs.push_back(*path);
  }
  if (common.inputs.empty() && common.refinements) throw UsageError("two seeds need no inversion; drop `refinements`");
  if (!common.inputs.empty() && !common.job.decoder.empty())
    throw UsageError("a decoder cannot be run backwards; give two seeds, or drop `decoder`");
  Model model = load_for_pictures(common, reporter);
  common.job.images.classes = common_class(options, model.training, !common.inputs.empty());
  common.job.images.count = options.frames;
  Job job = make_job(std::move(model), common.job, reporter);
  const Sampler& sampler = *job.sampler;
  const Solver solver = make_solver(sampler.training(), common.solver, sampler.traits());
  if (solver.options.eta != 0) throw UsageError("only at eta 0 does the noise decide the image; drop `eta` or ddpm");

  Json settings{{"command", "interpolate"}, {"frames", options.frames}};
  std::array<at::Tensor, 2> latents;
  std::vector<int64_t> picture_frames;
  for (int side = 0; side < 2; ++side) {
    if (const auto* image = std::get_if<SeedImage>(&options.ends[side])) {
      latents[side] = ImageNoise(image->seed, {&image->index, 1}, sampler.training().shape).draw()[0];
      settings["ends"].push_back({{"seed", image->seed}, {"index", image->index}});
      continue;
    }
    const auto& path = std::get<fs::path>(options.ends[side]);
    const Originals picture({path}, sampler.training(), reporter.notify);
    if (picture.count() != 1) throw UsageError("{} holds {} pictures; give one", path.string(), picture.count());
    latents[side] = picture.load(1, sampler.engine(), reporter)(std::array<int64_t, 1>{})[0];
    picture_frames.push_back(side * (options.frames - 1));
    settings["ends"].push_back(picture.describe());
  }

  const auto walk = [&, last = static_cast<double>(options.frames - 1)](std::span<const int64_t> frames) {
    std::vector<double> shares;
    for (const int64_t frame : frames) shares.push_back(static_cast<double>(frame) / last);
    return slerp(latents[0], latents[1], shares);
  };
  job.images.noise = walk;
  int64_t inversion_calls = 0;
  if (!picture_frames.empty()) {
    Inversion inversion(solver, sampler.training(), common.refinements);
    settings["refine"] = inversion.setting();
    // So far an end that is a picture holds the picture itself.
    Images pictures = job.images;
    pictures.edit = inversion.edit(walk, pictures);
    std::array<at::Tensor, 2> found = latents;
    sampler.stream(
        {}, pictures, picture_frames,
        [&](std::span<const int64_t> frames, const at::Tensor& rows) {
          for (int64_t i = 0; i < std::ssize(frames); ++i) found[frames[i] == 0 ? 0 : 1] = rows[i];
        },
        reporter.stage("inverting"));
    latents = found;
    inversion_calls = inversion.most_calls() * std::ssize(picture_frames);
    inversion.report_misses(
        [&](int64_t frame) { return std::get<fs::path>(options.ends[frame == 0 ? 0 : 1]).string(); }, reporter.notify);
  }
  Order order = make_order(common.job, job, solver, common.output, settings);
  order.strip = true;
  return {produce(order, reporter), inversion_calls};
}

}  // namespace ddim
