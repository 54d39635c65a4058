#pragma once

#include "ddim/base/network.h"
#include "ddim/sampling/loop.h"
#include "ddim/sampling/training.h"

namespace ddim {

/// What a network takes after x and t, with a row per image.
struct Conditioning {
  at::Tensor labels{};
  std::vector<at::Tensor> conditions{};
};

std::vector<at::Tensor> network_inputs(const Training& training, const at::Tensor& x, int timestep,
                                       const Conditioning& conditioning);

/// Turns what the network predicts into x0.
Denoiser make_denoiser(Network network, const Training& training, Conditioning conditioning = {});

/// Classifier-free guidance: null + weight * (class - null). The network's third input is the label.
Network guided(Network network, int64_t null_class, double weight, int64_t channels);

/// Estimates x0 only where `mask` is true, and knows it elsewhere.
Denoiser masked(Denoiser denoise, at::Tensor mask, at::Tensor known);

/// Clamps x0 to the data's range, or thresholds it, as the model was trained.
at::Tensor clamp_estimate(const Training& training, const at::Tensor& x0);

}  // namespace ddim
