#pragma once

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <gtest/gtest.h>

#include "sampling/denoiser.h"

// The start and the model for which diffusers' scheduler tests publish their results.
namespace ddim {

inline at::Tensor reference_start() {
  return (at::arange(768, at::kFloat) / 768).view({3, 8, 8, 4}).permute({3, 0, 1, 2});
}

inline at::Tensor reference_network(const std::vector<at::Tensor>& inputs) {
  const at::Tensor t = inputs[1].view({-1, 1, 1, 1});
  return inputs[0] * t / (t + 1);
}

inline at::Tensor run_reference_case(const Plan& plan, const Training& training) {
  const at::Generator generator = at::detail::createCPUGenerator(0);
  return run_plan(plan, reference_start(),
                  {.denoise = make_denoiser(reference_network, training, training.train_steps),
                   .clamp = [&](const at::Tensor& x0) { return clamp_estimate(training, x0); },
                   .draw_noise = [&] { return at::randn({4, 3, 8, 8}, generator); }});
}

inline void expect_magnitudes(const at::Tensor& x, double sum, double mean) {
  EXPECT_NEAR(x.abs().sum().item<double>(), sum, 3e-3);
  EXPECT_NEAR(x.abs().mean().item<double>(), mean, 1e-4);
}

}  // namespace ddim
