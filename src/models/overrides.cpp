#include "models/overrides.h"

#include <fmt/ranges.h>

#include <cmath>

#include "ddim/base/error.h"
#include "ddim/base/names.h"
#include "io/npy.h"

namespace ddim {
namespace {

constexpr int64_t kMaxSampleValues = int64_t{1} << 26U;

bool names_a_file(const std::optional<std::string>& schedule) { return schedule && !from_name<BetaCurve>(*schedule); }

void require_essentials(const Training& stored, const TrainingOverrides& overrides, std::string_view model_name) {
  std::vector<std::string> missing;
  if (stored.shape.empty() && !overrides.shape) missing.push_back(option_name("shape"));
  if (stored.train_steps == 0 && !overrides.train_steps && !names_a_file(overrides.schedule))
    missing.push_back(option_name("train_steps"));
  if (stored.train_steps == 0 && !overrides.schedule) missing.push_back(option_name("schedule"));
  if (!missing.empty()) {
    throw UsageError("{} does not say how it was trained; give {}", model_name, fmt::join(missing, ", "));
  }
}

void report_assumptions(const Training& training, const TrainingOverrides& overrides, const Notify& notify) {
  std::vector<std::string> assumed;
  if (training.uses_beta_ends()) {
    if (!overrides.beta_start) assumed.push_back(message("`beta_start` {}", training.beta_start));
    if (!overrides.beta_end) assumed.push_back(message("`beta_end` {}", training.beta_end));
  }
  if (!overrides.prediction) assumed.push_back(message("`prediction` {}", name_of(training.prediction)));
  if (!overrides.range) assumed.push_back(message("`range` {},{}", training.range.low, training.range.high));
  if (!assumed.empty()) notify(fmt::format("assuming {}", fmt::join(assumed, " ")));
}

std::vector<double> read_betas(const std::string& path) {
  if (!std::filesystem::exists(path)) {
    throw UsageError("`schedule` {} is not a file; use {} or an .npy of betas", path,
                     fmt::join(names(BetaCurve{}), ", "));
  }
  const at::Tensor array = read_npy(path);
  if (array.squeeze().dim() > 1 || array.numel() < 1 || array.numel() > kMaxTrainSteps) {
    throw Error("{} has shape {}; save one beta per timestep, up to {}", path, fmt::join(array.sizes(), "x"),
                kMaxTrainSteps);
  }
  const at::Tensor betas = array.to(at::kDouble).contiguous();
  return {betas.const_data_ptr<double>(), betas.const_data_ptr<double>() + betas.numel()};
}

void override_schedule(Noising& noising, const TrainingOverrides& overrides) {
  if (overrides.schedule) {
    const std::optional<BetaCurve> curve = from_name<BetaCurve>(*overrides.schedule);
    noising.curve = curve.value_or(noising.curve);
    noising.betas = curve ? std::vector<double>{} : read_betas(*overrides.schedule);
    if (!curve) noising.train_steps = static_cast<int>(noising.betas.size());
  }
  if ((overrides.beta_start || overrides.beta_end) && !noising.uses_beta_ends()) {
    throw UsageError("this model's schedule has no use for `beta_start` or `beta_end`; drop them or change `schedule`");
  }
}

void check(const Training& training) {
  double values = training.shape.empty() ? 0 : 1;
  for (const int64_t length : training.shape) values *= static_cast<double>(std::max<int64_t>(length, 0));
  if (values < 1 || values > kMaxSampleValues) {
    throw Error("a sample of shape {} is empty or over the limit of {} values; check `shape`",
                fmt::join(training.shape, "x"), kMaxSampleValues);
  }
  for (const Range range : {training.range, training.clip_range.value_or(Range{})}) {
    if (!(range.low < range.high) || !std::isfinite(range.high - range.low)) {
      throw Error("the range {},{} is not from a low number to a higher one; check `range`", range.low, range.high);
    }
  }
  if (const Threshold t = training.threshold.value_or(Threshold{});
      !(t.quantile >= 0 && t.quantile <= 1 && t.limit >= 1)) {
    throw Error("thresholding needs a quantile from 0 to 1 and a limit of 1 or more");
  }
  if (training.classes < 0 || training.classes > kMaxClasses || training.null_class.value_or(0) < 0) {
    throw Error("a model has 0 to {} classes, and its null class is not negative", kMaxClasses);
  }
  if (!training.betas.empty() && std::ssize(training.betas) != training.train_steps) {
    throw Error("there are {} betas for {} timesteps; check `train_steps` and `schedule`", training.betas.size(),
                training.train_steps);
  }
  if (training.schedule().alpha_bar(training.train_steps - 1) == 0 && training.prediction == Prediction::kEps) {
    throw Error(
        "the schedule ends at zero signal, where predicted noise says nothing of the image; "
        "it needs a model with `prediction` v or x0");
  }
}

}  // namespace

Training settle_training(const Training& stored, const TrainingOverrides& overrides, std::string_view model_name,
                         const Notify& notify) {
  require_essentials(stored, overrides, model_name);
  Training training = stored;
  override_schedule(training, overrides);
  if (overrides.range) training.clip_range.reset();
  if (overrides.classes && *overrides.classes != training.classes) training.class_names.clear();
  for_each_override([&](const char*, auto field, auto target, const char*, Range) {
    // A schedule has first to be looked up or read.
    if constexpr (requires { training.*target = *(overrides.*field); }) {
      // NOLINTNEXTLINE(bugprone-optional-value-conversion): only some targets are optional.
      if (overrides.*field) training.*target = *(overrides.*field);
    }
  });
  check(training);
  if (stored.train_steps == 0) report_assumptions(training, overrides, notify);
  return training;
}

}  // namespace ddim
