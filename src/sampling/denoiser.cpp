#include "sampling/denoiser.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/full_like.h>

#include <cmath>

#include "sampling/blend.h"

namespace ddim {
namespace {

at::Tensor timestep_input(const Training& training, int timestep, int64_t count) {
  if (training.timestep_input == TimestepInput::kInt64) return at::full({count}, timestep, at::kLong);
  const float scale = training.timestep_input == TimestepInput::kRescaled ? 1000.0 / training.train_steps : 1;
  return at::full({count}, static_cast<float>(timestep) * scale, at::kFloat);
}

at::Tensor to_x0(Prediction prediction, const at::Tensor& answer, const at::Tensor& x, double a) {
  if (prediction == Prediction::kX0) return answer;
  if (prediction == Prediction::kV) return Blend().add(std::sqrt(a), x).add(-std::sqrt(1 - a), answer).sum();
  return answer.mul(-std::sqrt(1 - a)).add_(x).div_(std::sqrt(a));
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

std::vector<at::Tensor> network_inputs(const Training& training, const at::Tensor& x, int timestep,
                                       const Conditioning& conditioning) {
  std::vector<at::Tensor> inputs{x, timestep_input(training, timestep, x.size(0))};
  if (conditioning.labels.defined()) inputs.push_back(conditioning.labels);
  inputs.insert(inputs.end(), conditioning.conditions.begin(), conditioning.conditions.end());
  return inputs;
}

Denoiser make_denoiser(Network network, const Training& training, Conditioning conditioning) {
  return [network = std::move(network), training, conditioning = std::move(conditioning)](const at::Tensor& x,
                                                                                          const Step& step) {
    const at::Tensor answer = network(network_inputs(training, x, step.timestep, conditioning));
    const int64_t channels = x.size(1);
    Estimate estimate{to_x0(training.prediction, answer.narrow(1, 0, channels), x, step.alpha_bar)};
    if (step.learned) {
      estimate.deviation = to_deviation(training.variance_output, answer.narrow(1, channels, channels), *step.learned);
    }
    return estimate;
  };
}

Network guided(Network network, int64_t null_class, double weight, int64_t channels) {
  return [=, network = std::move(network)](const std::vector<at::Tensor>& inputs) {
    constexpr size_t kLabel = 2;
    std::vector<at::Tensor> both;
    both.reserve(inputs.size());
    for (const at::Tensor& input : inputs) {
      both.push_back(at::cat({input, both.size() == kLabel ? at::full_like(input, null_class) : input}));
    }
    const std::vector<at::Tensor> answers = network(both).chunk(2);
    // A learned variance, in the channels beyond, stays the class's own.
    const at::Tensor null = answers[1].narrow(1, 0, channels);
    answers[0].narrow(1, 0, channels).sub_(null).mul_(weight).add_(null);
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

at::Tensor clamp_estimate(const Training& training, const at::Tensor& x0) {
  if (!training.threshold) {
    const Range range = training.clip_range.value_or(training.range);
    return x0.clamp(range.low, range.high);
  }
  const at::Tensor rows = x0.flatten(1);
  const at::Tensor bound =
      rows.abs().quantile(training.threshold->quantile, 1, true).clamp(1, training.threshold->limit);
  return rows.clamp(bound.neg(), bound).div(bound).view(x0.sizes());
}

}  // namespace ddim
