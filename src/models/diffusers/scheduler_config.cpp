#include "models/diffusers/scheduler_config.h"

#include <algorithm>

namespace ddim::diffusers {
namespace {

// DDIMScheduler lands each step a fixed stride below its timestep, whichever timestep comes next. Where that is not
// the next one it is no longer DDIM, and this is empty.
std::optional<SolverOptions> timesteps_like_diffusers(const Json& config, const Training& training, int steps) {
  const auto spacing = field<std::string>(config, "timestep_spacing", "leading");
  const int offset = spacing == "leading" ? field(config, "steps_offset", 0) : 0;
  const int stride = training.train_steps / steps;
  const bool even = training.train_steps % steps == 0;
  if (spacing == "trailing" && even) return SolverOptions{.steps = steps, .spacing = Spacing::kTrailing};
  if ((spacing != "leading" && steps < training.train_steps) || offset < 0 || offset >= stride) return std::nullopt;
  if (offset == 0 && even) return SolverOptions{.steps = steps, .spacing = Spacing::kLeading};
  SolverOptions listed;
  for (int i = steps - 1; i >= 0; --i) listed.timesteps.push_back(i * stride + offset);
  return listed;
}

// Those whose `clip_sample` is true unless the config says otherwise. The rest have it false, or have no clamp.
bool clamps_by_default(std::string_view kind) {
  constexpr std::array kKinds{"DDPMScheduler",         "DDIMScheduler",          "DDPMParallelScheduler",
                              "DDIMParallelScheduler", "DDIMInverseScheduler",   "RePaintScheduler",
                              "UnCLIPScheduler",       "CogVideoXDDIMScheduler", "CogVideoXDPMScheduler"};
  return std::ranges::find(kKinds, kind) != kKinds.end();
}

}  // namespace

Training training_from_scheduler(const Json& config) {
  const auto kind = field<std::string>(config, "_class_name", "DDPMScheduler");
  const bool is_ddpm_or_ddim = kind == "DDPMScheduler" || kind == "DDIMScheduler";
  if (!is_ddpm_or_ddim && !config.contains("beta_schedule")) {
    throw Error("{:.60} is not implemented: ddim samples models that were trained with betas", kind);
  }
  if (field(config, "use_flow_sigmas", false)) throw Error("\"use_flow_sigmas\" is not implemented");
  if (field(config, "snr_shift_scale", 1.0) != 1) throw Error("\"snr_shift_scale\" other than 1 is not implemented");

  Training training;
  training.betas = field(config, "trained_betas", training.betas);
  training.train_steps =
      training.betas.empty() ? field(config, "num_train_timesteps", 1000) : static_cast<int>(training.betas.size());
  if (training.betas.empty()) {
    training.curve = choice_field<BetaCurve>(config, "beta_schedule",
                                             {{"linear", BetaCurve::kLinear},
                                              {"scaled_linear", BetaCurve::kScaledLinear},
                                              {"squaredcos_cap_v2", BetaCurve::kCosine},
                                              {"sigmoid", BetaCurve::kSigmoid}});
  }
  training.beta_start = field(config, "beta_start", training.beta_start);
  training.beta_end = field(config, "beta_end", training.beta_end);
  training.zero_terminal_snr = field(config, "rescale_betas_zero_snr", false);
  training.prediction = choice_field<Prediction>(
      config, "prediction_type",
      {{"epsilon", Prediction::kEps}, {"sample", Prediction::kX0}, {"v_prediction", Prediction::kV}});
  if (!field(config, "predict_epsilon", true)) training.prediction = Prediction::kX0;
  // Only with v prediction does diffusers give such a network the log of sigma in place of t.
  if (training.prediction == Prediction::kV) choice_field<bool>(config, "timestep_type", {{"discrete", true}});
  if (field<std::string>(config, "variance_type", "") == "learned") training.variance_output = VarianceOutput::kValue;

  if (field(config, "thresholding", false)) {
    training.threshold = {field(config, "dynamic_thresholding_ratio", 0.995), field(config, "sample_max_value", 1.0)};
  }
  training.clip = training.threshold || field(config, "clip_sample", clamps_by_default(kind));
  if (const double bound = field(config, "clip_sample_range", 1.0); bound != 1) training.clip_range = {-bound, bound};
  return training;
}

std::vector<SolverOptions> solvers_like_diffusers(const Json& config, const Training& training) {
  constexpr int kDdimSteps = 50;
  const NoiseSchedule schedule = training.schedule();
  std::vector<SolverOptions> solvers;
  if (auto ddim = timesteps_like_diffusers(config, training, std::min(kDdimSteps, training.train_steps))) {
    ddim->clip = *training.clip ? Clip::kKeep : Clip::kNone;
    if (!field(config, "set_alpha_to_one", true)) ddim->final_alpha_bar = schedule.alpha_bar(0);
    solvers.push_back(*ddim);
  }
  const auto variance = field<std::string>(config, "variance_type", "");
  solvers.push_back({.method = Method::kDdpm,
                     .clip = *training.clip ? Clip::kRederive : Clip::kNone,
                     .variance = variance.starts_with("learned")       ? Variance::kLearned
                                 : variance.starts_with("fixed_large") ? Variance::kBeta
                                                                       : Variance::kPosterior});
  return solvers;
}

}  // namespace ddim::diffusers
