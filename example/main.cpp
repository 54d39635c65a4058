#include <ATen/ops/linspace.h>
#include <ddim/ddim.h>

#include <cmath>

namespace {

void sample_a_model() {
  ddim::Model model = ddim::load_model("mnist");
  const ddim::Images images = ddim::choose_images(model.training, {.seed = 7, .count = 4});
  const ddim::Sampler sampler(std::move(model), images);

  const ddim::Plan plan = ddim::make_solver(sampler.training(), {.steps = 20, .eta = 0}, sampler.traits()).plan;
  const at::Tensor digits = sampler.sample(plan, images, [](double share) { fmt::print("\r{:3.0f}%", 100 * share); });
  ddim::save_grid("digits.png", digits, sampler.training().range);

  // Whatever the progress callback throws stops every thread, and comes out of `sample`.
  struct Cancelled {};
  try {
    sampler.sample(ddim::load_plan("mnist-6", sampler).plan, images, [](double share) {
      if (share > 0.5) throw Cancelled{};
    });
  } catch (const Cancelled&) {
    fmt::print("\ncancelled\n");
  }
}

// No network is needed to denoise Gaussian data, so the samples should have its mean of 3 and deviation of 0.5.
void bring_a_denoiser() {
  const auto denoise = [](const at::Tensor& x, const ddim::Step& step) {
    const double a = step.alpha_bar;
    return ddim::Estimate{x.sub(3 * std::sqrt(a)).mul(0.25 * std::sqrt(a) / (0.25 * a + 1 - a)).add(3)};
  };
  const auto schedule = ddim::NoiseSchedule::from_betas(ddim::make_betas(ddim::BetaCurve::kCosine, 1000));
  const ddim::Plan plan = ddim::ddim_plan(schedule, ddim::spaced_timesteps(schedule, 500, ddim::Spacing::kTrailing));
  const at::Tensor samples = ddim::run_plan(plan, at::linspace(-1, 1, 3), {.denoise = denoise});
  fmt::print("mean {:.2f}, deviation {:.2f}\n", samples.mean().item<double>(), samples.std().item<double>());
}

}  // namespace

int main() try {
  sample_a_model();
  bring_a_denoiser();
} catch (const ddim::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
