#include "sampling/denoiser.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>

#include <cmath>

#include "sampling/blend.h"

namespace ddim {
namespace {

at::Tensor to_x0(Prediction prediction, const at::Tensor& answer, const at::Tensor& x, double a) {
  if (prediction == Prediction::kX0) return answer;
  if (prediction == Prediction::kV) return Blend().add(std::sqrt(a), x).add(-std::sqrt(1 - a), answer).sum();
  return Blend().add(-std::sqrt(1 - a), answer).add(1, x).sum().div_(std::sqrt(a));
}

at::Tensor to_deviation(VarianceOutput kind, const at::Tensor& answer, VarianceBounds bounds) {
  if (kind == VarianceOutput::kValue) return answer.sqrt();
  if (kind == VarianceOutput::kLog) return answer.mul(0.5).exp_();
  // Nichol and Dhariwal 2021, eq. 15, with the answer running from -1 to 1.
  const double low = std::log(bounds.posterior);
  const double high = std::log(bounds.beta);
  return answer.mul((high - low) / 4).add_((high + low) / 4).exp_();
}

}  // namespace

at::Tensor timestep_input(TimestepInput kind, int train_steps, int timestep, int64_t count) {
  if (kind == TimestepInput::kInt64) return at::full({count}, timestep, at::kLong);
  const float scale = kind == TimestepInput::kRescaled ? 1000.0 / train_steps : 1;
  return at::full({count}, static_cast<float>(timestep) * scale, at::kFloat);
}

Denoiser make_denoiser(Network network, const Convention& convention, int train_steps) {
  return
      [network = std::move(network), train_steps, takes = convention.timestep_input, prediction = convention.prediction,
       variance = convention.variance_output](const at::Tensor& x, const Step& step) {
        const at::Tensor answer = network({x, timestep_input(takes, train_steps, step.timestep, x.size(0))});
        const int64_t channels = x.size(1);
        Estimate estimate{
            to_x0(prediction, answer.size(1) == channels ? answer : answer.narrow(1, 0, channels), x, step.alpha_bar)};
        if (step.learned) {
          estimate.deviation = to_deviation(variance, answer.narrow(1, channels, channels), *step.learned);
        }
        return estimate;
      };
}

Network guided(Network both, double weight, int64_t channels) {
  return [=, both = std::move(both)](std::vector<at::Tensor> inputs) {
    for (at::Tensor& input : inputs) input = at::cat({input, input});
    const std::vector<at::Tensor> answers = both(inputs).chunk(2);
    // A learned variance, in the channels beyond, stays the positive one.
    const at::Tensor negative = answers[1].narrow(1, 0, channels);
    answers[0].narrow(1, 0, channels).sub_(negative).mul_(weight).add_(negative);
    return answers[0];
  };
}

Denoiser masked(Denoiser denoise, at::Tensor mask, at::Tensor known) {
  return [denoise = std::move(denoise), mask = std::move(mask), known = std::move(known)](const at::Tensor& x,
                                                                                          const Step& step) {
    Estimate estimate = denoise(x, step);
    estimate.x0 = estimate.x0.where(mask, known);
    return estimate;
  };
}

at::Tensor clamp_estimate(const SampleSpace& space, const at::Tensor& x0) {
  if (!space.threshold) {
    const Range range = space.clip_range.value_or(space.range);
    return x0.clamp(range.low, range.high);
  }
  const at::Tensor rows = x0.flatten(1);
  const at::Tensor bound = rows.abs().quantile(space.threshold->quantile, 1, true).clamp(1, space.threshold->limit);
  return rows.clamp(bound.neg(), bound).div(bound).view(x0.sizes());
}

}  // namespace ddim
